package web

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/taskagent/task-agent/blackboard"
)

const (
	tokenAudience = "task-agent.session"
	// signingRounds makes it slow for a token's holder to test guesses at the operator key.
	signingRounds = 100_000
)

var (
	errNoCredentials  = blackboard.Refuse(blackboard.CodeUnauthorized, `Authorization: send "Bearer" and a key or session token`)
	errBadCredentials = blackboard.Refuse(blackboard.CodeUnauthorized, "Authorization: not a valid key or session token")
	errBadQueryToken  = blackboard.Refuse(blackboard.CodeUnauthorized, "token: not a valid session token; keys go in the Authorization header")
	errTokenExpired   = blackboard.Refuse(blackboard.CodeUnauthorized, "token: expired")
)

// keyring tells who a caller is. Nodes that share the operator key accept each other's session tokens.
type keyring struct {
	open bool
	// Digests are compared, so that a comparison's time does not tell a key's length either.
	operator, worker [sha256.Size]byte
	signingKey       func() ([]byte, error)
	tokenTTL         time.Duration
}

func newKeyring(operatorKey, workerKey string, tokenTTL time.Duration) *keyring {
	return &keyring{
		open:     operatorKey == "",
		operator: sha256.Sum256([]byte(operatorKey)),
		worker:   sha256.Sum256([]byte(workerKey)),
		tokenTTL: tokenTTL,
		signingKey: sync.OnceValues(func() ([]byte, error) {
			return pbkdf2.Key(sha256.New, operatorKey, []byte(tokenAudience), signingRounds, sha256.Size)
		}),
	}
}

func (k *keyring) identify(r *http.Request) (caller, error) {
	if k.open {
		return caller{role: operator}, nil
	}
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	credential = strings.TrimSpace(credential)
	// An empty credential must stop here: it would match an unset worker key.
	if !strings.EqualFold(scheme, "Bearer") || credential == "" {
		if token := r.URL.Query().Get("token"); token != "" {
			return k.verify(token, errBadQueryToken)
		}
		return caller{}, errNoCredentials
	}
	digest := sha256.Sum256([]byte(credential))
	if subtle.ConstantTimeCompare(digest[:], k.operator[:]) == 1 {
		return caller{role: operator}, nil
	}
	if subtle.ConstantTimeCompare(digest[:], k.worker[:]) == 1 {
		return caller{role: worker}, nil
	}
	return k.verify(credential, errBadCredentials)
}

func (k *keyring) verify(token string, invalid error) (caller, error) {
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return k.signingKey() },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithAudience(tokenAudience), jwt.WithExpirationRequired())
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return caller{}, errTokenExpired
	case err != nil:
		return caller{}, invalid
	}
	return caller{role: user, sessionID: claims.Subject, expires: claims.ExpiresAt.Time}, nil
}

type sessionToken struct {
	Token     string  `json:"token"`
	ExpiresAt float64 `json:"expires_at"`
}

func (k *keyring) issue(sessionID string) (sessionToken, error) {
	key, err := k.signingKey()
	if err != nil {
		return sessionToken{}, err
	}
	// A token counts whole seconds; rounding up gives it at least its life.
	expires := jwt.NewNumericDate(time.Now().Add(k.tokenTTL + time.Second - 1))
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{
		Subject: sessionID, Audience: jwt.ClaimStrings{tokenAudience}, ExpiresAt: expires,
	}).SignedString(key)
	return sessionToken{Token: token, ExpiresAt: float64(expires.Unix())}, err
}
