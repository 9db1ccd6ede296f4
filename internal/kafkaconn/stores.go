package kafkaconn

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
	"software.sslmate.com/src/go-pkcs12"
)

var (
	errStorePassword = errors.New("the store's password is wrong or missing")
	errKeyPassword   = errors.New("the private key's password is wrong or missing; check keyPassword or ssl.key.password")
	errNoKey         = errors.New("holds no private key; is it a trust store or a certificate?")
	errStoreFormat   = errors.New("is not PEM, JKS or PKCS12; keytool -importkeystore converts other stores")
)

// withPassword adds to err the property that holds the store's password.
func withPassword(err error, name string) error {
	if errors.Is(err, errStorePassword) {
		return fmt.Errorf("%w; check %s", err, name)
	}
	return err
}

func isJKS(data []byte) bool { return bytes.HasPrefix(data, []byte{0xfe, 0xed, 0xfe, 0xed}) }

func isPEM(data []byte) bool { return strings.Contains(asText(data), "-----BEGIN") }

// readTrustStore returns at least one certificate. As in Java, the certificate
// of a key counts as trusted, so one store can serve both purposes.
func readTrustStore(data []byte, password string) ([]*x509.Certificate, error) {
	switch {
	case isJKS(data):
		return jksCertificates(data, password)
	case isPEM(data):
		return pemCertificates(data)
	}
	if certificates, err := x509.ParseCertificates(data); err == nil && len(certificates) > 0 {
		return certificates, nil
	}
	if certificates, err := pkcs12.DecodeTrustStore(data, password); err == nil && len(certificates) > 0 {
		return certificates, nil
	}
	_, certificates, err := readPKCS12(data, password)
	if errors.Is(err, errNoKey) {
		err = errors.New("marks no certificate as trusted; add them with keytool -importcert, or use PEM")
	}
	return certificates, err
}

// readKeyStore pairs each key in data with its certificates, which are in data
// or in chain.
func readKeyStore(data []byte, chain []*x509.Certificate, storePassword, keyPassword string) ([]tls.Certificate, error) {
	var (
		key    any
		inside []*x509.Certificate
		err    error
	)
	switch {
	case isJKS(data):
		return jksIdentities(data, chain, storePassword, keyPassword)
	case isPEM(data):
		if key, err = pemKey(data, keyPassword); err == nil && chain == nil {
			if inside, err = pemCertificates(data); errors.Is(err, errNoCertificate) {
				err = errors.New("holds a key but no certificate; set certFile or ssl.keystore.certificate.chain")
			}
		}
	default:
		key, inside, err = readPKCS12(data, storePassword)
	}
	if err != nil {
		return nil, err
	}
	identity, err := pair(key, slices.Concat(chain, inside))
	return []tls.Certificate{identity}, err
}

// pair finds key's certificate and its issuers. Stores keep them in any order,
// and beside certificates that have nothing to do with the key.
func pair(key any, certificates []*x509.Certificate) (tls.Certificate, error) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return tls.Certificate{}, errors.New("the private key must be RSA, ECDSA or Ed25519")
	}
	public, ok := signer.Public().(interface{ Equal(crypto.PublicKey) bool })
	next := slices.IndexFunc(certificates, func(c *x509.Certificate) bool { return ok && public.Equal(c.PublicKey) })
	if next < 0 {
		return tls.Certificate{}, errors.New("the private key does not belong to the client's certificate; check that they are a pair")
	}
	identity := tls.Certificate{PrivateKey: key, Leaf: certificates[next]}
	for rest := slices.Clone(certificates); next >= 0; {
		last := rest[next]
		identity.Certificate = append(identity.Certificate, last.Raw)
		rest = slices.DeleteFunc(rest, last.Equal)
		next = slices.IndexFunc(rest, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, last.RawIssuer) })
	}
	return identity, nil
}

func readPKCS12(data []byte, password string) (any, []*x509.Certificate, error) {
	key, first, rest, err := pkcs12.DecodeChain(data, password)
	switch {
	case err == nil:
		return key, append([]*x509.Certificate{first}, rest...), nil
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return nil, nil, errStorePassword
	case strings.Contains(err.Error(), "private key missing"):
		return nil, nil, errNoKey
	case strings.Contains(err.Error(), "error reading P12 data"):
		return nil, nil, errStoreFormat
	}
	return nil, nil, fmt.Errorf("%w; export one key and its chain to a new store, or use PEM", err)
}

// latin1 encodes a JKS password: the library takes each byte for one of Java's
// characters.
func latin1(password string) []byte {
	if encoded, err := charmap.ISO8859_1.NewEncoder().Bytes([]byte(password)); err == nil {
		return encoded
	}
	return []byte(password)
}

// openJKS checks the store's integrity only when given a password, as Java does.
func openJKS(data []byte, password string) (keystore.KeyStore, error) {
	store := keystore.New(keystore.WithOrderedAliases())
	err := store.Load(bytes.NewReader(data), latin1(password))
	switch {
	case err == nil:
	case !strings.Contains(err.Error(), "invalid digest"):
		return store, fmt.Errorf("the JKS store is damaged: %w", err)
	case password != "":
		return store, errStorePassword
	}
	return store, nil
}

func jksCertificates(data []byte, password string) ([]*x509.Certificate, error) {
	store, err := openJKS(data, password)
	if err != nil {
		return nil, err
	}
	var certificates []*x509.Certificate
	for _, alias := range store.Aliases() {
		var der []byte
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			der = entry.Certificate.Content
		} else if chain, err := store.GetPrivateKeyEntryCertificateChain(alias); err == nil && len(chain) > 0 {
			der = chain[0].Content
		}
		// A copy of Java's cacerts holds old certificates that Go cannot parse.
		if c, err := x509.ParseCertificate(der); err == nil {
			certificates = append(certificates, c)
		}
	}
	if len(certificates) == 0 {
		return nil, errNoCertificate
	}
	return certificates, nil
}

func jksIdentities(data []byte, chain []*x509.Certificate, storePassword, keyPassword string) ([]tls.Certificate, error) {
	store, err := openJKS(data, storePassword)
	if err != nil {
		return nil, err
	}
	var identities []tls.Certificate
	for _, alias := range store.Aliases() {
		if !store.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := store.GetPrivateKeyEntry(alias, latin1(keyPassword))
		if err != nil {
			return nil, errKeyPassword
		}
		identity, err := jksIdentity(entry, slices.Clone(chain))
		if err != nil {
			return nil, fmt.Errorf("entry %q: %w", alias, err)
		}
		identities = append(identities, identity)
	}
	if len(identities) == 0 {
		return nil, errNoKey
	}
	return identities, nil
}

func jksIdentity(entry keystore.PrivateKeyEntry, chain []*x509.Certificate) (tls.Certificate, error) {
	key, err := parseKey(entry.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	for _, stored := range entry.CertificateChain {
		c, err := x509.ParseCertificate(stored.Content)
		if err != nil {
			return tls.Certificate{}, err
		}
		chain = append(chain, c)
	}
	return pair(key, chain)
}
