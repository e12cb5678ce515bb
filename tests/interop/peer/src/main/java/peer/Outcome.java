package peer;

import module java.base;

import com.helger.json.IJsonObject;
import com.helger.json.JsonArray;
import com.helger.json.JsonObject;
import com.helger.phase4.ebms3header.Ebms3SignalMessage;
import com.helger.phase4.incoming.IAS4IncomingMessageMetadata;
import com.helger.phase4.incoming.IAS4IncomingMessageState;
import com.helger.phase4.incoming.IAS4SignalMessageConsumer;
import com.helger.phase4.sender.EAS4UserMessageSendResult;
import com.helger.phase4.sender.IAS4SignalMessageValidationResultHandler;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Judges the answer to one message. phase4 reports SUCCESS for any receipt, even one that is
 * unsigned, refers to another message or repeats the wrong digests.
 */
final class Outcome implements IAS4SignalMessageConsumer, IAS4SignalMessageValidationResultHandler {
    private static final Logger LOG = LoggerFactory.getLogger(Outcome.class);

    private final String messageId;
    private final String partner;
    private final List<String> flaws = new ArrayList<>();
    private final JsonArray errors = new JsonArray();
    private boolean receiptSigned;
    private EAS4UserMessageSendResult result;

    Outcome(String messageId, String partner) {
        this.messageId = messageId;
        this.partner = partner;
    }

    @Override
    public void handleSignalMessage(Ebms3SignalMessage signal, IAS4IncomingMessageMetadata metadata,
            IAS4IncomingMessageState state) {
        for (var error : signal.getError()) {
            errors.add(error.getErrorCode());
            LOG.warn("{} {}: {}", error.getErrorCode(), error.getShortDescription(), error.getErrorDetail());
        }
        receiptSigned = signal.getReceipt() != null && state.isSoapSignatureChecked();
        if (!receiptSigned || !Pki.identifies(state.getSigningCertificate(), partner)) {
            flaws.add("not signed by " + partner);
        }
        if (!messageId.equals(state.getRefToMessageID())) {
            flaws.add("refers to " + state.getRefToMessageID());
        }
    }

    @Override
    public void onSuccess() {}

    @Override
    public void onError(String flaw) {
        flaws.add(flaw);
    }

    @Override
    public void onNotApplicable() {
        flaws.add("no NonRepudiationInformation");
    }

    void conclude(EAS4UserMessageSendResult reported) {
        result = reported;
        if (isDelivered() && !flaws.isEmpty()) {
            LOG.warn("Invalid receipt for {}: {}", messageId, flaws);
            result = EAS4UserMessageSendResult.INVALID_SIGNAL_MESSAGE_RECEIVED;
        }
    }

    boolean isDelivered() {
        return result == EAS4UserMessageSendResult.SUCCESS;
    }

    IJsonObject asJson() {
        return new JsonObject()
            .add("result", result.name())
            .add("message_id", messageId)
            .add("errors", errors)
            .add("receipt_signed", receiptSigned);
    }
}
