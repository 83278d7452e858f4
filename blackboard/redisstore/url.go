package redisstore

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	defaultPrefix  = "task-agent"
	defaultTimeout = 2 * time.Second
)

var (
	urlShape   = regexp.MustCompile(`^(rediss?)(?:\+(sentinel|cluster))?://(?:([^/?#]*)@)?([^/?#@]+)(/[^?#@]*)?(?:\?([^#@]*))?$`)
	prefixForm = regexp.MustCompile(`^[\w.:-]{1,64}$`)

	tlsOptions      = []string{"ca_file", "cert_file", "key_file", "server_name"}
	sentinelOptions = []string{"sentinel_username", "sentinel_password"}
)

type settings struct {
	redis.UniversalOptions

	prefix  string
	timeout time.Duration
}

// parseURL never quotes the URL in an error, since a badly escaped password can end up in any part of it.
func parseURL(raw string) (*settings, error) {
	parts := urlShape.FindStringSubmatch(strings.TrimSpace(raw))
	if parts == nil {
		return nil, errors.New("write it as redis[s][+sentinel|+cluster]://[user:password@]host:port, " +
			"and percent-encode any / ? # @ & or % in a password")
	}
	secure, topology, user, hosts, path := parts[1] == "rediss", parts[2], parts[3], parts[4], parts[5]
	query, err := url.ParseQuery(parts[6])
	if err != nil {
		return nil, errors.New("its options are badly percent-encoded")
	}
	known := []string{"prefix", "timeout"}
	if secure {
		known = append(known, tlsOptions...)
	}
	if topology == "sentinel" {
		known = append(known, sentinelOptions...)
	}
	for name := range query {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("it has an unknown option; with this scheme the options are %s", strings.Join(known, ", "))
		}
	}
	s := &settings{}
	s.IsClusterMode = topology == "cluster"
	s.SentinelUsername, s.SentinelPassword = query.Get("sentinel_username"), query.Get("sentinel_password")
	err = cmp.Or(s.setUser(user), s.setHosts(topology, hosts), s.setPath(topology, path), s.setOptions(query))
	if err == nil && secure {
		s.TLSConfig, err = tlsConfig(query)
	}
	return s, err
}

func (s *settings) setUser(user string) error {
	name, password, paired := strings.Cut(user, ":")
	if user != "" && !paired {
		return errors.New("write the credentials as user:password@ or :password@")
	}
	var nameErr, passwordErr error
	s.Username, nameErr = url.PathUnescape(name)
	s.Password, passwordErr = url.PathUnescape(password)
	if nameErr != nil || passwordErr != nil {
		return errors.New("write a % in the user or password as %25")
	}
	return nil
}

func (s *settings) setHosts(topology, hosts string) error {
	defaultPort := "6379"
	if topology == "sentinel" {
		defaultPort = "26379"
	}
	for host := range strings.SplitSeq(hosts, ",") {
		parsed, err := url.Parse("//" + host)
		if err != nil || parsed.Hostname() == "" {
			return errors.New("write each address as host or host:port")
		}
		port := cmp.Or(parsed.Port(), defaultPort)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return errors.New("a port may be at most 65535")
		}
		s.Addrs = append(s.Addrs, net.JoinHostPort(parsed.Hostname(), port))
	}
	if topology == "" && len(s.Addrs) > 1 {
		return errors.New("several addresses need the scheme redis+sentinel or redis+cluster")
	}
	return nil
}

func (s *settings) setPath(topology, path string) (err error) {
	database := strings.Trim(path, "/")
	if topology == "sentinel" {
		s.MasterName, database, _ = strings.Cut(database, "/")
		if s.MasterName, err = url.PathUnescape(s.MasterName); err != nil || s.MasterName == "" {
			return errors.New("name the master after the sentinels' addresses, as in redis+sentinel://host:26379/mymaster")
		}
	}
	if s.DB, err = strconv.Atoi(cmp.Or(database, "0")); err != nil || s.DB < 0 {
		return errors.New("the database in its path must be a number, 0 or more")
	}
	if s.IsClusterMode && s.DB != 0 {
		return errors.New("a cluster has only database 0: use the option prefix to keep services apart")
	}
	return nil
}

func (s *settings) setOptions(query url.Values) (err error) {
	if s.prefix = cmp.Or(query.Get("prefix"), defaultPrefix); !prefixForm.MatchString(s.prefix) {
		return errors.New("the option prefix may hold up to 64 letters, digits and _ . : -")
	}
	if s.timeout, err = time.ParseDuration(cmp.Or(query.Get("timeout"), defaultTimeout.String())); err != nil || s.timeout <= 0 {
		return errors.New("the option timeout must be a positive duration, such as 5s")
	}
	s.DialTimeout, s.ReadTimeout, s.WriteTimeout, s.PoolTimeout = s.timeout, s.timeout, s.timeout, s.timeout
	s.ContextTimeoutEnabled = true
	// Only Store.Commit can tell when a second try is safe.
	s.MaxRetries, s.DialerRetries = -1, 1
	// RESP3 and its notifications cost a look at the socket per reply, and bring nothing that the store uses.
	s.Protocol, s.DisableIdentity = 2, true
	s.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	s.PipelinePoolSize = -1
	return nil
}

func tlsConfig(query url.Values) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: query.Get("server_name")}
	if query.Has("ca_file") {
		authorities, err := readPEM(query, "ca_file")
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("ca_file holds no PEM certificate")
		}
	}
	if query.Has("cert_file") || query.Has("key_file") {
		certificate, certificateErr := readPEM(query, "cert_file")
		key, keyErr := readPEM(query, "key_file")
		pair, pairErr := tls.X509KeyPair(certificate, key)
		if err := cmp.Or(certificateErr, keyErr, pairErr); err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func readPEM(query url.Values, option string) ([]byte, error) {
	text, err := os.ReadFile(query.Get(option))
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", option, err)
	}
	return text, nil
}
