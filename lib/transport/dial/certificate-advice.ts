import { codeOf, reasonOf } from '../portable/network-errors.js'

// OpenSSL refuses several things that Go, and so kubectl, accepts. Its own words name neither property nor remedy.
const checkAuthority = 'Check the certificate authority in the kubeconfig, or with none, SSL_CERT_FILE.'
const adviceByFailure: [RegExp, string][] = [
  [
    /INVALID_PURPOSE/,
    "The nsCertType, keyUsage or extendedKeyUsage of the server's certificate, or of its issuer, rules out a TLS server. " +
      'kubectl may overlook that. Reissue it with no nsCertType, and with digitalSignature and serverAuth.',
  ],
  [
    /DEPTH_ZERO_SELF_SIGNED/,
    `${checkAuthority} If kubectl accepts it, the server's certificate has the same subject as its authority, ` +
      'which OpenSSL takes for self-signed. Reissue it with a subject of its own.',
  ],
  [
    /UNABLE_TO_GET_ISSUER|UNABLE_TO_VERIFY_LEAF/,
    `${checkAuthority} If kubectl accepts it, compare the authorityKeyIdentifier of the server's certificate ` +
      "with its authority's subjectKeyIdentifier, and reissue it if they differ.",
  ],
  [
    /EE_KEY_TOO_SMALL|CA_KEY_TOO_SMALL/,
    'A key in the client certificate or its chain is too short for OpenSSL. Reissue it with RSA of 2048 bits or more, or ECDSA.',
  ],
  [
    /key too weak/,
    "That key, in the server's chain, is too short for OpenSSL, though kubectl takes 1024 bits. " +
      'Reissue it with RSA of 2048 bits or more, or ECDSA.',
  ],
  [/too weak/, 'A certificate is signed with MD5 or SHA-1. Reissue it with SHA-256.'],
]

/** Marks a failure as a verdict on a certificate, and adds the advice that `tlsError` then gives. */
export function withCertificateAdvice(error: unknown): unknown {
  const failure = `${codeOf(error)} ${reasonOf(error)}`
  const [, certificateAdvice = ''] = adviceByFailure.find(([pattern]) => pattern.test(failure)) ?? []
  return Object.defineProperty(Object(error), 'certificateAdvice', { value: certificateAdvice, configurable: true })
}
