package job

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/sink/sql"
)

// openDatabase returns nil after a mistake.
func (l *loader) openDatabase(s *connectionSpec) *sql.Database {
	for _, field := range l.given(keys.Fields(s)...) {
		if !slices.Contains([]any{&s.URL, &s.Username, &s.Password}, field) {
			l.Errorf(field, "is for Kafka or an object store, and this connection has the url of a database; put a database's options in its url")
		}
	}
	address := l.databaseURL(s)
	if !l.Sound(keys.Fields(s)...) {
		return nil
	}
	db, err := sql.Open(address)
	if err != nil {
		l.Errorf(&s.URL, "%v", err)
		return nil
	}
	l.closeLater(db)
	for _, other := range l.connections {
		if sqliteURL.MatchString(address) && other.database != nil && other.database.String() == db.String() {
			l.Errorf(&s.URL, "connection %s has this file too, and each would wait for the other's lock; use one of them for both",
				keys.Quote(other.name))
			return nil
		}
	}
	return db
}

var sqliteURL = regexp.MustCompile(`^(?i:jdbc:)?(?i:sqlite3?):(?:file:)?(?://)?(.*)$`)

// databaseURL gives the url with its file resolved, or with its credentials.
func (l *loader) databaseURL(s *connectionSpec) string {
	credentials := l.given(&s.Username, &s.Password)
	if m := sqliteURL.FindStringSubmatch(strings.TrimSpace(s.URL)); m != nil {
		for _, field := range credentials {
			l.Errorf(field, "SQLite has no users; remove this key")
		}
		if m[1] == "" || strings.HasPrefix(m[1], ":") {
			return s.URL
		}
		return "sqlite:" + l.Origin(&s.URL).Resolve(m[1])
	}
	address := embed(l.Origin(&s.URL).Parts, inURL)
	if len(credentials) == 0 {
		return address
	}
	u, err := url.Parse(strings.TrimPrefix(strings.TrimSpace(address), "jdbc:"))
	if err != nil || u.Host == "" && u.Path == "" {
		// The parser's error would quote the password.
		l.Errorf(&s.URL, "is not a URL like postgres://HOST:PORT/DATABASE")
		return ""
	}
	name := u.User.Username()
	password, hasPassword := u.User.Password()
	if l.Given(&s.Username) {
		if name != "" {
			l.Errorf(&s.Username, "the url names a user too; keep one")
		}
		name = s.Username
	}
	if l.Given(&s.Password) {
		if hasPassword {
			l.Errorf(&s.Password, "the url has a password too; keep one")
		}
		password, hasPassword = s.Password, true
	}
	if u.User = url.User(name); hasPassword {
		u.User = url.UserPassword(name, password)
	}
	return u.String()
}
