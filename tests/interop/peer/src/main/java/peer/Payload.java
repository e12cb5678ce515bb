package peer;

import module java.base;

import com.helger.mime.CMimeType;
import com.helger.phase4.attachment.AS4OutgoingAttachment;

/** The part to send, with the BDEW properties that its UNB and UNH segments give. */
final class Payload {
    private static final int HEAD_BYTES = 1024;

    /** Returns null for a path switch, which has no part. */
    static AS4OutgoingAttachment of(Kind kind, Path file) throws IOException {
        if (!kind.allowsParts(file == null ? 0 : 1)) {
            throw new IllegalArgumentException(file == null ? "FILE is missing" : "FILE is not allowed");
        }
        var part = AS4OutgoingAttachment.builder()
            .mimeType(CMimeType.APPLICATION_OCTET_STREAM)
            .compressionGZIP()
            .addCustomProperty("BDEWDocumentDate", LocalDate.now(ZoneOffset.UTC).toString());
        if (file == null) {
            return kind == Kind.TEST ? part.data("test".getBytes(StandardCharsets.US_ASCII)).build() : null;
        }
        var head = head(file);
        element(head, "UNH", 2).ifPresent(value -> part.addCustomProperty("BDEWDocumentType", value));
        element(head, "UNB", 5).ifPresent(value -> part.addCustomProperty("BDEWDocumentNo", value));
        element(head, "UNB", 7).ifPresent(value -> part.addCustomProperty("BDEWApplicationReference", value));
        return part.data(file.toFile()).build();
    }

    private static String head(Path file) throws IOException {
        try (var in = Files.newInputStream(file)) {
            return new String(in.readNBytes(HEAD_BYTES), StandardCharsets.ISO_8859_1);
        }
    }

    /** An element's first component; assumes the default separators and no release character. */
    private static Optional<String> element(String head, String tag, int position) {
        var pattern = "(?:^|')\\s*%s(?:\\+[^+']*){%d}\\+([^+:']+)".formatted(tag, position - 1);
        return Pattern.compile(pattern).matcher(head).results().findFirst().map(match -> match.group(1));
    }
}
