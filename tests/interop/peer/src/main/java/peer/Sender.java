package peer;

import module java.base;

import com.helger.phase4.CAS4;
import com.helger.phase4.attachment.AS4OutgoingAttachment;
import com.helger.phase4.messaging.http.HttpRetrySettings;
import com.helger.phase4.model.message.MessageHelperMethods;
import com.helger.phase4.sender.AS4Sender;

final class Sender {
    private final AS4Sender.BuilderUserMessage builder;
    private final String partner;

    Sender(Pki pki, String own, String partner, String url, Kind kind, AS4OutgoingAttachment payload)
            throws IOException, GeneralSecurityException {
        if (!url.matches("http://(127\\.0\\.0\\.1|localhost):\\d+(/.*)?")) {
            throw new IllegalArgumentException("URL must be plain HTTP to a port of 127.0.0.1");
        }
        this.partner = partner;
        builder = AS4Sender.builderUserMessage()
            .as4ProfileID(Bdew.PROFILE)
            .pmode(Bdew.pmode(kind, own, partner))
            .agreementRef(Bdew.AGREEMENT)
            .service(kind.service)
            .action(kind.action)
            .conversationID("")
            .fromPartyIDType(Bdew.partyType(own))
            .fromPartyID(own)
            .fromRole(CAS4.DEFAULT_INITIATOR_URL)
            .toPartyIDType(Bdew.partyType(partner))
            .toPartyID(partner)
            .toRole(CAS4.DEFAULT_RESPONDER_URL)
            .cryptoFactorySign(pki.keys(own, "signing"))
            .cryptoFactoryCrypt(pki.keys(own, "encryption"))
            .receiverCertificate(pki.encryptionCertificate(partner))
            .withSigningParams(Bdew::configureSigning)
            .withCryptParams(Bdew::configureEncryption)
            .decryptRequestDataModifier(Bdew.WAIVERS)
            .payload(payload)
            .forceMimeMessage(true)
            .endpointURL(url)
            .customHttpPoster(new KeptConnection())
            .httpRetrySettings(new HttpRetrySettings().setMaxRetries(0));
    }

    Outcome send() {
        var messageId = MessageHelperMethods.createRandomMessageID();
        var outcome = new Outcome(messageId, partner);
        outcome.conclude(builder.messageID(messageId)
            .signalMsgConsumer(outcome)
            .signalMsgValidationResultHdl(outcome)
            .sendMessageAndCheckForReceipt());
        return outcome;
    }
}
