package peer;

import module java.base;

import com.helger.base.io.iface.IHasInputStream;
import com.helger.http.header.HttpHeaderMap;
import com.helger.mime.IMimeType;
import com.helger.phase4.incoming.IAS4ResponseAbstraction;
import com.sun.net.httpserver.HttpExchange;

final class Response implements IAS4ResponseAbstraction {
    private final HttpExchange exchange;
    private byte[] body = {};
    // phase4 sets no status at all for a request that is not XML.
    private int status = HttpURLConnection.HTTP_BAD_REQUEST;

    Response(HttpExchange exchange) {
        this.exchange = exchange;
    }

    @Override
    public void setContent(byte[] bytes, Charset charset) {
        body = bytes;
    }

    @Override
    public void setContent(HttpHeaderMap headers, IHasInputStream content) {
        throw new UnsupportedOperationException("phase4 answers a one-way push with bare SOAP");
    }

    @Override
    public void setMimeType(IMimeType type) {
        exchange.getResponseHeaders().set("Content-Type", type.getAsString());
    }

    @Override
    public void setStatus(int status) {
        this.status = status;
    }

    void send() throws IOException {
        try (exchange) {
            exchange.sendResponseHeaders(status, body.length == 0 ? -1 : body.length);
            exchange.getResponseBody().write(body);
        }
    }
}
