package config

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// A parser stores a setting's text in its field. Its error says what is expected and never repeats the text, which may
// be a secret under the wrong name.
type parser func(text string) error

func expect(ok bool, expected string) error {
	if ok {
		return nil
	}
	return errors.New("must be " + expected)
}

func prose(field *string) parser {
	return func(text string) error {
		*field = text
		return nil
	}
}

func line(field *string) parser {
	return func(text string) error {
		*field = text
		return expect(!strings.ContainsFunc(text, unicode.IsControl), "one line, with no control characters")
	}
}

func key(field *string) parser {
	return func(text string) error {
		*field = text
		return expect(!strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }), "ASCII with no spaces; look for a typographic quote or a stray character")
	}
}

func httpURL(field *string) parser {
	return func(text string) error {
		*field = text
		parsed, err := url.Parse(text)
		return expect(err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != "", "a URL that starts with http:// or https://")
	}
}

func address(field *string) parser {
	return func(text string) error {
		*field = text
		_, port, _ := net.SplitHostPort(text)
		_, err := strconv.ParseUint(port, 10, 16)
		return expect(err == nil, "host:port, such as 127.0.0.1:8080")
	}
}

func origins(field *[]string) parser {
	return func(text string) error {
		for origin := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
			origin = strings.ToLower(strings.TrimSuffix(origin, "/"))
			parsed, err := url.Parse(origin)
			if origin != "*" && (err != nil || parsed.Host == "" || origin != parsed.Scheme+"://"+parsed.Host) {
				return expect(false, "origins with no path, such as https://app.example.com,http://localhost:5173")
			}
			*field = append(*field, origin)
		}
		return nil
	}
}

func duration(field *time.Duration) parser {
	return func(text string) (err error) {
		*field, err = time.ParseDuration(text)
		return expect(err == nil && *field > 0, "a duration above zero with its unit, such as 500ms, 30s, 5m or 720h")
	}
}

func count(field *int) parser {
	return func(text string) (err error) {
		*field, err = strconv.Atoi(text)
		return expect(err == nil && *field > 0, "a whole number above zero")
	}
}

func rate(field *float64) parser {
	return func(text string) (err error) {
		*field, err = strconv.ParseFloat(text, 64)
		return expect(err == nil && *field > 0 && !math.IsInf(*field, 0), "a number above zero, such as 50 or 0.5")
	}
}

func logLevel(field *slog.Level) parser {
	return func(text string) error {
		return expect(field.UnmarshalText([]byte(text)) == nil, "one of [debug info warn error]")
	}
}

func oneOf[Choice ~string](field *Choice, choices ...Choice) parser {
	return func(text string) error {
		*field = Choice(strings.ToLower(text))
		return expect(slices.Contains(choices, *field), fmt.Sprint("one of ", choices))
	}
}

func toggle(field *bool) parser {
	return func(text string) (err error) {
		*field, err = strconv.ParseBool(text)
		return expect(err == nil, "true or false")
	}
}
