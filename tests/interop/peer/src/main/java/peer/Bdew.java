package peer;

import module java.base;

import com.helger.phase4.CAS4;
import com.helger.phase4.crypto.AS4CryptParams;
import com.helger.phase4.crypto.AS4SigningParams;
import com.helger.phase4.crypto.ECryptoAlgorithmCrypt;
import com.helger.phase4.crypto.ECryptoAlgorithmSign;
import com.helger.phase4.crypto.ECryptoAlgorithmSignDigest;
import com.helger.phase4.crypto.ECryptoKeyAgreementMethod;
import com.helger.phase4.crypto.ECryptoKeyDerivationMethod;
import com.helger.phase4.crypto.ECryptoKeyIdentifierType;
import com.helger.phase4.crypto.ECryptoKeyWrapAlgorithm;
import com.helger.phase4.crypto.IAS4DecryptParameterModifier;
import com.helger.phase4.model.EMEP;
import com.helger.phase4.model.EMEPBinding;
import com.helger.phase4.model.pmode.IPModeIDProvider;
import com.helger.phase4.model.pmode.PMode;
import com.helger.phase4.model.pmode.PModeParty;
import com.helger.phase4.model.pmode.leg.EPModeSendReceiptReplyPattern;
import com.helger.phase4.model.pmode.leg.PModeLeg;
import com.helger.phase4.model.pmode.leg.PModeLegBusinessInformation;
import com.helger.phase4.model.pmode.leg.PModeLegProtocol;
import com.helger.phase4.model.pmode.leg.PModeLegSecurity;
import com.helger.phase4.profile.AS4Profile;
import com.helger.phase4.wss.EWSSVersion;
import org.apache.wss4j.common.bsp.BSPRule;
import org.apache.wss4j.dom.handler.RequestData;

/** The BDEW parameters in phase4's terms; stands in for the module phase4-profile-bdew. */
final class Bdew {
    static final String PROFILE = "bdew";
    static final String BASE = "https://www.bdew.de/as4/communication/";
    static final String AGREEMENT = BASE + "agreement";

    // WSS4J's Basic Security Profile checks refuse X509SKI (R5426), and token references that
    // partners are known to send (R3058).
    static final IAS4DecryptParameterModifier WAIVERS = new IAS4DecryptParameterModifier() {
        @Override
        public void modifyRequestData(RequestData data) {
            data.setIgnoredBSPRules(List.of(BSPRule.R5426, BSPRule.R3058));
        }
    };

    static AS4Profile profile() {
        boolean deprecated = false;
        boolean processTestMessages = true;
        return new AS4Profile(PROFILE, "BDEW", HeaderRules::new,
            (from, to, _) -> pmode(Kind.MESSAGE, from, to), IPModeIDProvider.DEFAULT_DYNAMIC,
            deprecated, processTestMessages);
    }

    static PMode pmode(Kind kind, String from, String to) {
        var security = new PModeLegSecurity();
        security.setWSSVersion(EWSSVersion.WSS_111);
        security.setX509SignatureAlgorithm(ECryptoAlgorithmSign.ECDSA_SHA_256);
        security.setX509SignatureHashFunction(ECryptoAlgorithmSignDigest.DIGEST_SHA_256);
        security.setX509EncryptionAlgorithm(ECryptoAlgorithmCrypt.AES_128_GCM);
        security.setSendReceipt(true);
        security.setSendReceiptNonRepudiation(true);
        security.setSendReceiptReplyPattern(EPModeSendReceiptReplyPattern.RESPONSE);
        var business = PModeLegBusinessInformation.create(
            kind.service, kind.action, null, CAS4.DEFAULT_MPC_ID);
        var leg = new PModeLeg(
            PModeLegProtocol.createForDefaultSoapVersion(null), business, null, null, security);
        return new PMode(kind.name(),
            new PModeParty(partyType(from), from, CAS4.DEFAULT_INITIATOR_URL, null, null),
            new PModeParty(partyType(to), to, CAS4.DEFAULT_RESPONDER_URL, null, null),
            AGREEMENT, EMEP.ONE_WAY, EMEPBinding.PUSH, leg, null, null, null);
    }

    static String partyType(String mpId) {
        return "urn:oasis:names:tc:ebcore:partyid-type:" + switch (mpId.substring(0, 2)) {
            case "99" -> "unregistered:BDEW";
            case "98" -> "unregistered:DVGW";
            case "19" -> "unregistered:BAHN";
            default -> "iso6523:0088";
        };
    }

    static void configureSigning(AS4SigningParams params) {
        params.setUseSingleCertificate(false).setSecurityProvider(Security.getProvider("BC"));
    }

    static void configureEncryption(AS4CryptParams params) {
        params.setKeyIdentifierType(ECryptoKeyIdentifierType.X509_SKI_KEY_IDENTIFIER)
            .setKeyAgreementMethod(ECryptoKeyAgreementMethod.ECDH_ES)
            .setKeyDerivationMethod(ECryptoKeyDerivationMethod.CONCAT_KDF)
            .setKeyWrapAlgorithm(ECryptoKeyWrapAlgorithm.AES_128);
    }
}
