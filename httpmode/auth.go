package httpmode

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/gin-gonic/gin"
	"github.com/golang-jwt/jwt/v5"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
)

const (
	shortestSecret = 32
	longestSubject = 128
	secretHint     = "set GEMINI_AUTH_SECRET_KEY, for example to the output of `openssl rand -hex 32`"
)

// Token returns a JWT that lets subject use the servers that have secret.
// Each subject has a history of its own.
func Token(secret, subject string, lifetime time.Duration) (string, error) {
	if err := cmp.Or(checkSecret(secret), checkSubject(subject)); err != nil {
		return "", err
	}
	now := time.Now()
	return jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{
		Subject:   subject,
		IssuedAt:  jwt.NewNumericDate(now),
		ExpiresAt: jwt.NewNumericDate(now.Add(lifetime)),
	}).SignedString([]byte(secret))
}

func checkSecret(secret string) error {
	if utf8.RuneCountInString(secret) < shortestSecret {
		message := fmt.Sprintf("tokens need a secret of at least %d characters", shortestSecret)
		return fault.New(fault.BadSettings, message, secretHint)
	}
	return nil
}

func checkSubject(subject string) error {
	if strings.TrimSpace(subject) == "" || len(subject) > longestSubject ||
		!utf8.ValidString(subject) || strings.ContainsFunc(subject, unicode.IsControl) {
		return fault.Invalid("give a short name for a person or a machine",
			"a token's subject must be one line of 1 to %d bytes", longestSubject)
	}
	return nil
}

// strangerKey is set for a caller of /health who would be refused elsewhere.
type strangerKey struct{}

// refuseStranger refuses a caller who may not use the server. Such a caller still gets /health, without details.
func refuseStranger(c *gin.Context, message, hint string) {
	if c.FullPath() == healthPath {
		c.Set(strangerKey{}, true)
		return
	}
	c.Header("WWW-Authenticate", `Bearer realm="gemini-consult"`)
	refuse(c, fault.Unauthorized, message, hint)
}

// authenticate records the subject of each request's token. Only /health needs no token.
func authenticate(secret string) gin.HandlerFunc {
	parser := jwt.NewParser(jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithExpirationRequired())
	key := jwt.Keyfunc(func(*jwt.Token) (any, error) { return []byte(secret), nil })
	verify := func(header string) (string, error) {
		scheme, token, _ := strings.Cut(header, " ")
		if !strings.EqualFold(scheme, "Bearer") {
			return "", errors.New("this server needs a token")
		}
		var claims jwt.RegisteredClaims
		switch _, err := parser.ParseWithClaims(strings.TrimSpace(token), &claims, key); {
		case errors.Is(err, jwt.ErrTokenExpired):
			return "", errors.New("the token has expired")
		case err != nil:
			return "", errors.New("the token is not valid for this server")
		}
		return claims.Subject, checkSubject(claims.Subject)
	}
	return func(c *gin.Context) {
		subject, err := verify(c.GetHeader("Authorization"))
		if err != nil {
			refuseStranger(c, err.Error(),
				"send \"Authorization: Bearer TOKEN\", with a token from `gemini-consult token NAME`")
			return
		}
		c.Request = c.Request.WithContext(consult.WithOwner(c.Request.Context(), subject))
	}
}
