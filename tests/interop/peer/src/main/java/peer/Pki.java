package peer;

import module java.base;

import com.helger.phase4.crypto.AS4CryptoFactoryInMemoryKeyStore;
import com.helger.phase4.crypto.ECryptoMode;
import com.helger.phase4.crypto.IAS4CryptoFactory;
import java.security.cert.X509Certificate;
import org.bouncycastle.asn1.ASN1ObjectIdentifier;
import org.bouncycastle.asn1.pkcs.PrivateKeyInfo;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.asn1.x500.style.BCStyle;
import org.bouncycastle.jce.provider.BouncyCastleProvider;
import org.bouncycastle.openssl.PEMParser;

/** A directory of PEM files: root.crt, ca.crt and MP_ID/{signing,encryption}.{key,crt}. */
record Pki(Path directory) {
    IAS4CryptoFactory keys(String mpId, String use) throws IOException, GeneralSecurityException {
        var key = privateKey(directory.resolve(mpId, use + ".key"));
        var password = use.toCharArray();
        var keys = emptyStore();
        keys.setKeyEntry(use, key, password, chain(directory.resolve(mpId, use + ".crt")));
        var trusted = emptyStore();
        for (var name : List.of("root.crt", "ca.crt")) {
            trusted.setCertificateEntry(name, chain(directory.resolve(name))[0]);
        }
        var factory = new AS4CryptoFactoryInMemoryKeyStore(keys, use, password, trusted);
        // The JDK's certificates remember a verified signature. WSS4J would take Bouncy Castle's,
        // and verify the whole chain again for every message.
        factory.getCrypto(ECryptoMode.DECRYPT_VERIFY)
            .setCertificateFactory(CertificateFactory.getInstance("X.509", "SUN"));
        return factory;
    }

    X509Certificate encryptionCertificate(String mpId) throws IOException, GeneralSecurityException {
        return chain(directory.resolve(mpId, "encryption.crt"))[0];
    }

    static boolean identifies(X509Certificate certificate, String mpId) {
        var subject = X500Name.getInstance(certificate.getSubjectX500Principal().getEncoded());
        return attribute(subject, BCStyle.OU).equals(mpId)
            && attribute(subject, BCStyle.CN).contains("EMT.MAK");
    }

    private static String attribute(X500Name name, ASN1ObjectIdentifier type) {
        var found = name.getRDNs(type);
        return found.length == 1 ? found[0].getFirst().getValue().toString() : "";
    }

    private static PrivateKey privateKey(Path file) throws IOException {
        try (var pem = new PEMParser(Files.newBufferedReader(file))) {
            return BouncyCastleProvider.getPrivateKey((PrivateKeyInfo) pem.readObject());
        }
    }

    private static X509Certificate[] chain(Path file) throws IOException, GeneralSecurityException {
        try (var in = Files.newInputStream(file)) {
            return CertificateFactory.getInstance("X.509").generateCertificates(in)
                .toArray(X509Certificate[]::new);
        }
    }

    // The JDK's key store would run its password derivation on every use of a key.
    private static KeyStore emptyStore() throws IOException, GeneralSecurityException {
        var store = KeyStore.getInstance("PKCS12", "BC");
        store.load(null, null);
        return store;
    }
}
