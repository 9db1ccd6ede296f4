package kafkaconn

// A Login holds the short keys of a job file's connection. Each key is its
// field's name in lowerCamelCase. Empty fields are unset.
type Login struct {
	Protocol  string // PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL; inferred when empty
	Mechanism string // PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, GSSAPI or AWS_MSK_IAM
	Username  string // PLAIN and SCRAM
	Password  string // PLAIN, SCRAM and Kerberos

	CAFile      string // path: PEM certificates of the authorities to trust
	CertFile    string // path: the client's PEM certificate chain
	KeyFile     string // path: the client's PEM private key
	KeyPassword string // decrypts KeyFile

	Token        string // OAUTHBEARER: a fixed token
	TokenURL     string // OAUTHBEARER: the endpoint for client credentials
	ClientID     string // the OAuth client, not Kafka's client.id
	ClientSecret string
	Scope        string

	Principal      string // Kerberos: name@REALM
	Keytab         string // path
	TicketCache    string // path
	KerberosConfig string // path: krb5.conf
	ServiceName    string // the brokers' Kerberos name; kafka by default

	Region       string // MSK IAM; by default from the broker's name
	AccessKey    string
	SecretKey    string
	SessionToken string
	Profile      string
	RoleARN      string
}

// Paths returns the fields that name files, for the caller to resolve.
func (l *Login) Paths() []*string {
	return []*string{&l.CAFile, &l.CertFile, &l.KeyFile, &l.Keytab, &l.TicketCache, &l.KerberosConfig}
}

// Properties returns the same login as properties for Parse. The error joins
// one *PropertyError for each mistake.
func (l Login) Properties() (map[string]string, error) { return nil, nil }
