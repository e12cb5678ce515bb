package peer;

import module java.base;

import com.helger.phase4.incoming.AS4ServerInitializer;
import com.helger.phase4.mgr.MetaAS4Manager;
import com.helger.servlet.mock.MockServletContext;
import com.helger.web.scope.mgr.WebScopeManager;
import org.bouncycastle.jce.provider.BouncyCastleProvider;

/** The process-wide set-up that a servlet container would otherwise do. */
final class Phase4 {
    // A field, because java.util.logging forgets the level of a logger that nobody holds.
    private static final java.util.logging.Logger XMLDSIG_LOG =
        java.util.logging.Logger.getLogger("org.apache.jcp.xml.dsig.internal.dom.DOMReference");

    static void start() {
        configureLogging();
        System.setProperty("phase4.manager.inmemory", "true");

        // Bouncy Castle must precede SunEC, which has no brainpool curves. SunJCE must precede
        // Bouncy Castle, whose AES-GCM does not use the processor's instructions.
        var sunJce = Security.getProvider("SunJCE");
        Security.removeProvider(sunJce.getName());
        Security.insertProviderAt(sunJce, 2);
        Security.insertProviderAt(new BouncyCastleProvider(), 3);

        WebScopeManager.onGlobalBegin(MockServletContext.create());
        AS4ServerInitializer.initAS4Server();
        MetaAS4Manager.getProfileMgr().registerProfile(Bdew.profile());
    }

    private static void configureLogging() {
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "warn");
        // These three warn when all is well, the last two on every message.
        var level = "org.slf4j.simpleLogger.log.";
        System.setProperty(level + "com.helger.phase4.profile.AS4ProfileManager", "error");
        System.setProperty(level + "org.apache.wss4j.common.crypto.CryptoBase", "error");
        XMLDSIG_LOG.setLevel(java.util.logging.Level.SEVERE);
    }
}
