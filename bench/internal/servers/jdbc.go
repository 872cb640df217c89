package servers

import "net/url"

// JDBCURL is the server's address for Java, which takes the user and password as parameters.
func (db *Postgres) JDBCURL() string {
	parsed, _ := url.Parse(db.url) // pgconn has connected with it
	password, _ := parsed.User.Password()
	query := parsed.Query()
	query.Set("user", parsed.User.Username())
	query.Set("password", password)
	return "jdbc:postgresql://" + parsed.Host + parsed.Path + "?" + query.Encode()
}
