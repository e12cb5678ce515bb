package peer;

import module java.base;

import com.helger.diagnostics.error.SingleError;
import com.helger.diagnostics.error.list.ErrorList;
import com.helger.phase4.CAS4;
import com.helger.phase4.ebms3header.Ebms3UserMessage;
import com.helger.phase4.incoming.IAS4IncomingMessageMetadata;
import com.helger.phase4.profile.IAS4ProfileValidator;
import java.security.cert.X509Certificate;

/** What the P-Mode lookup leaves unchecked. phase4 answers each finding with EBMS:0010. */
final class HeaderRules implements IAS4ProfileValidator {
    @Override
    public void validateUserMessage(Ebms3UserMessage message, ErrorList errors) {
        var from = message.getPartyInfo().getFrom();
        var to = message.getPartyInfo().getTo();
        expect(errors, "From/Role", CAS4.DEFAULT_INITIATOR_URL, from.getRole());
        expect(errors, "To/Role", CAS4.DEFAULT_RESPONDER_URL, to.getRole());
        for (var party : List.of(from.getPartyIdAtIndex(0), to.getPartyIdAtIndex(0))) {
            expect(errors, "PartyId/@type", Bdew.partyType(party.getValue()), party.getType());
        }
        var collaboration = message.getCollaborationInfo();
        expect(errors, "AgreementRef/@pmode", null, collaboration.getAgreementRef().getPmode());
        expect(errors, "AgreementRef/@type", null, collaboration.getAgreementRef().getType());
        expect(errors, "Service/@type", null, collaboration.getService().getType());
        expect(errors, "ConversationId", "", collaboration.getConversationId());
    }

    @Override
    public void validateInitiatorIdentity(Ebms3UserMessage message, X509Certificate signer,
            IAS4IncomingMessageMetadata metadata, ErrorList errors) {
        var from = message.getPartyInfo().getFrom().getPartyIdAtIndex(0).getValue();
        // An unsigned message has an error code of its own, which Inbox gives.
        if (signer != null && !Pki.identifies(signer, from)) {
            add(errors, "The signing certificate is not that of " + from);
        }
    }

    private static void expect(ErrorList errors, String field, String expected, String actual) {
        if (!Objects.equals(expected, actual)) {
            add(errors, "%s is '%s', expected '%s'".formatted(field, actual, expected));
        }
    }

    private static void add(ErrorList errors, String text) {
        errors.add(SingleError.builderError().errorText(text).build());
    }
}
