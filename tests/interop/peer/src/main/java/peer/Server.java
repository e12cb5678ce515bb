package peer;

import module java.base;

import com.helger.collection.commons.CommonsArrayList;
import com.helger.http.header.HttpHeaderMap;
import com.helger.json.JsonObject;
import com.helger.phase4.attachment.IAS4IncomingAttachmentFactory;
import com.helger.phase4.crypto.AS4SigningParams;
import com.helger.phase4.crypto.IAS4CryptoFactory;
import com.helger.phase4.incoming.AS4IncomingMessageMetadata;
import com.helger.phase4.incoming.AS4IncomingProfileSelectorConstant;
import com.helger.phase4.incoming.AS4IncomingReceiverConfiguration;
import com.helger.phase4.incoming.AS4RequestHandler;
import com.helger.phase4.incoming.crypto.AS4IncomingSecurityConfiguration;
import com.helger.phase4.model.pmode.PMode;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

final class Server {
    private static final Logger LOG = LoggerFactory.getLogger(Server.class);

    private final String own;
    private final String partner;
    private final Inbox inbox;
    private final IAS4CryptoFactory signing;
    private final IAS4CryptoFactory decryption;
    private final AS4IncomingSecurityConfiguration security;

    Server(Pki pki, String own, String partner, Inbox inbox) throws IOException, GeneralSecurityException {
        this.own = own;
        this.partner = partner;
        this.inbox = inbox;
        signing = pki.keys(own, "signing");
        decryption = pki.keys(own, "encryption");
        var signingParams = new AS4SigningParams();
        Bdew.configureSigning(signingParams);
        security = new AS4IncomingSecurityConfiguration()
            .setSigningParams(signingParams)
            .setDecryptParameterModifier(Bdew.WAIVERS);
    }

    void serveUntilStdinCloses() throws IOException {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        var http = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0, "/", this::handle);
        http.setExecutor(Executors.newCachedThreadPool());
        http.start();
        IO.println(new JsonObject().add("port", http.getAddress().getPort()).getAsJsonString());
        System.in.transferTo(OutputStream.nullOutputStream());
        http.stop(1);
    }

    private void handle(HttpExchange exchange) throws IOException {
        var response = new Response(exchange);
        if (exchange.getRequestMethod().equals("POST")) {
            process(exchange, response);
        } else {
            response.setStatus(HttpURLConnection.HTTP_BAD_METHOD);
        }
        response.send();
    }

    private void process(HttpExchange exchange, Response response) {
        var headers = new HttpHeaderMap();
        exchange.getRequestHeaders().forEach(
            (name, values) -> values.forEach(value -> headers.addHeader(name, value)));
        try (var handler = new AS4RequestHandler(AS4IncomingMessageMetadata.createForRequest())) {
            handler.setCryptoFactorySign(signing)
                .setCryptoFactoryCrypt(decryption)
                .setPModeResolver((_, service, action, from, to, agreement, _) ->
                    pmode(service, action, from, to, agreement))
                .setIncomingProfileSelector(new AS4IncomingProfileSelectorConstant(Bdew.PROFILE, true))
                .setIncomingAttachmentFactory(IAS4IncomingAttachmentFactory.DEFAULT_INSTANCE)
                .setIncomingReceiverConfiguration(new AS4IncomingReceiverConfiguration())
                .setIncomingSecurityConfiguration(security)
                .setProcessorSupplier(() -> new CommonsArrayList<>(inbox))
                .handleRequest(exchange.getRequestBody(), headers, response);
        } catch (Exception e) {
            LOG.warn("Request refused without an ebMS error", e);
            response.setStatus(HttpURLConnection.HTTP_BAD_REQUEST);
        }
    }

    private PMode pmode(String service, String action, String from, String to, String agreement) {
        if (!partner.equals(from) || !own.equals(to) || !Bdew.AGREEMENT.equals(agreement)) {
            return null;
        }
        return Stream.of(Kind.values())
            .filter(kind -> kind.service.equals(service) && kind.action.equals(action))
            .map(kind -> Bdew.pmode(kind, from, to))
            .findFirst()
            .orElse(null);
    }
}
