package peer;

import module java.base;

import com.helger.collection.commons.ICommonsList;
import com.helger.http.header.HttpHeaderMap;
import com.helger.json.IJsonObject;
import com.helger.json.JsonObject;
import com.helger.phase4.attachment.AS4DecompressException;
import com.helger.phase4.attachment.WSS4JAttachment;
import com.helger.phase4.ebms3header.Ebms3SignalMessage;
import com.helger.phase4.ebms3header.Ebms3UserMessage;
import com.helger.phase4.error.AS4ErrorList;
import com.helger.phase4.incoming.IAS4IncomingMessageMetadata;
import com.helger.phase4.incoming.IAS4IncomingMessageState;
import com.helger.phase4.incoming.spi.AS4MessageProcessorResult;
import com.helger.phase4.incoming.spi.AS4SignalMessageProcessorResult;
import com.helger.phase4.incoming.spi.IAS4IncomingMessageProcessorSPI;
import com.helger.phase4.model.error.EEbmsError;
import com.helger.phase4.model.pmode.IPMode;
import org.w3c.dom.Node;

/** Takes what phase4 has verified. Without a directory it reads each payload and keeps nothing. */
record Inbox(Path directory) implements IAS4IncomingMessageProcessorSPI {
    @Override
    public AS4MessageProcessorResult processAS4UserMessage(IAS4IncomingMessageMetadata metadata,
            HttpHeaderMap headers, Ebms3UserMessage message, IPMode pmode, Node body,
            ICommonsList<WSS4JAttachment> attachments, IAS4IncomingMessageState state, AS4ErrorList errors) {
        var parts = attachments == null ? List.<WSS4JAttachment>of() : attachments;
        // phase4 checks the security that a message has, but demands none.
        if (!state.isSoapSignatureChecked()) {
            return refuse(state, errors, EEbmsError.EBMS_POLICY_NONCOMPLIANCE, "Not signed");
        }
        if (!parts.isEmpty() && !state.isSoapDecrypted()) {
            return refuse(state, errors, EEbmsError.EBMS_POLICY_NONCOMPLIANCE, "Not encrypted");
        }
        if (state.isSoapBodyPayloadPresent() || !Kind.valueOf(pmode.getID()).allowsParts(parts.size())) {
            return refuse(state, errors, EEbmsError.EBMS_PROCESSING_MODE_MISMATCH,
                "The payloads do not fit the service");
        }
        try {
            var file = parts.isEmpty() ? null : store(parts.getFirst());
            if (directory != null) {
                IO.println(describe(message, state, file).getAsJsonString());
            }
            return AS4MessageProcessorResult.createSuccess();
        } catch (ZipException | EOFException e) {
            throw new AS4DecompressException(e);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public AS4SignalMessageProcessorResult processAS4SignalMessage(IAS4IncomingMessageMetadata metadata,
            HttpHeaderMap headers, Ebms3SignalMessage signal, IPMode pmode, IAS4IncomingMessageState state,
            AS4ErrorList errors) {
        return AS4SignalMessageProcessorResult.createFailure();
    }

    @Override
    public void processAS4ResponseMessage(IAS4IncomingMessageMetadata metadata, IAS4IncomingMessageState state,
            String responseId, byte[] response, boolean hasResponse, AS4ErrorList errors) {}

    private Path store(WSS4JAttachment part) throws IOException {
        try (var in = part.getSourceStream()) {
            if (directory == null) {
                in.transferTo(OutputStream.nullOutputStream());
                return null;
            }
            var file = Files.createDirectories(directory).resolve(UUID.randomUUID() + ".bin");
            Files.copy(in, file);
            return file.toAbsolutePath();
        }
    }

    private static IJsonObject describe(Ebms3UserMessage message, IAS4IncomingMessageState state, Path file) {
        var properties = new JsonObject();
        if (file != null) {
            Optional.ofNullable(message.getPayloadInfo().getPartInfoAtIndex(0).getPartProperties())
                .ifPresent(all -> all.getProperty().forEach(one -> properties.add(one.getName(), one.getValue())));
        }
        return new JsonObject()
            .add("message_id", state.getMessageID())
            .add("service", message.getCollaborationInfo().getService().getValue())
            .add("action", message.getCollaborationInfo().getAction())
            .add("from", state.getInitiatorID())
            .add("to", state.getResponderID())
            .add("properties", properties)
            .add("file", Objects.toString(file, null));
    }

    private static AS4MessageProcessorResult refuse(IAS4IncomingMessageState state, AS4ErrorList errors,
            EEbmsError error, String detail) {
        errors.add(error.errorBuilder(state.getLocale())
            .refToMessageInError(state.getMessageID())
            .errorDetail(detail)
            .build());
        return AS4MessageProcessorResult.createFailure();
    }
}
