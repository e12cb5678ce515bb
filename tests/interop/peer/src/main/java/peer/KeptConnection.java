package peer;

import module java.base;

import com.helger.http.header.HttpHeaderMap;
import com.helger.phase4.messaging.http.BasicHttpPoster;
import org.apache.hc.client5.http.classic.methods.HttpPost;
import org.apache.hc.client5.http.impl.classic.CloseableHttpClient;
import org.apache.hc.client5.http.impl.classic.HttpClients;
import org.apache.hc.core5.http.HttpEntity;
import org.apache.hc.core5.http.io.HttpClientResponseHandler;

/** phase4's own poster builds a new HTTP client, and so a new connection, for every message. */
final class KeptConnection extends BasicHttpPoster {
    private final CloseableHttpClient client =
        HttpClients.custom().disableAutomaticRetries().disableRedirectHandling().build();

    @Override
    public <T> T sendGenericMessage(String url, HttpHeaderMap headers, HttpEntity entity,
            HttpClientResponseHandler<? extends T> handler) throws IOException {
        var post = new HttpPost(url);
        if (headers != null) {
            headers.forEachSingleHeader(post::addHeader, true, isQuoteHttpHeaders());
        }
        post.setEntity(entity);
        return client.execute(post, handler);
    }
}
