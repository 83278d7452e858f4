package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/taskagent/task-agent/internal/textfile"
)

// value is a setting's text, and where it was given.
type value struct{ text, source string }

// The dotenv libraries expand `$` or cut at `#`, which silently changes a key, and quote secrets in their errors.
var (
	blankOrComment = regexp.MustCompile(`^[\pZ\t]*(?:#.*)?(?:\n|$)`)
	assignment     = regexp.MustCompile(`^[\pZ\t]*(?:export[ \t]+)?([A-Za-z_][\w.-]*)[\pZ\t]*=`)
	quotedValue    = regexp.MustCompile(`^[\pZ\t]*(?:'([^']*)'|"((?:\\"|[^"])*)")[\pZ\t]*(?:#.*)?(?:\n|$)`)
	openingQuote   = regexp.MustCompile(`^[\pZ\t]*['"]`)
	bareValue      = regexp.MustCompile(`^(.*?)(?:[\pZ\t]#.*)?(?:\n|$)`)
)

func readDotenv(path string) (map[string]value, error) {
	// Python projects often keep a virtual environment under this name.
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return map[string]value{}, nil
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return parseDotenv(path, text)
}

func parseDotenv(path, rest string) (map[string]value, error) {
	values := map[string]value{}
	lineNumber := 1
	take := func(pattern *regexp.Regexp) []string {
		match := pattern.FindStringSubmatch(rest)
		if match != nil {
			rest = rest[len(match[0]):]
			lineNumber += strings.Count(match[0], "\n")
		}
		return match
	}
	for rest != "" {
		if take(blankOrComment) != nil {
			continue
		}
		source := fmt.Sprintf("%s line %d", path, lineNumber)
		name := take(assignment)
		if name == nil {
			return nil, fmt.Errorf("%s must be NAME=value or a # comment, in a UTF-8 file", source)
		}
		if quoted := take(quotedValue); quoted != nil {
			values[name[1]] = value{quoted[1] + strings.ReplaceAll(quoted[2], `\"`, `"`), source}
		} else if openingQuote.MatchString(rest) {
			return nil, fmt.Errorf("%s: the value of %s opens a quote, and must end with the closing one", source, name[1])
		} else {
			values[name[1]] = value{take(bareValue)[1], source}
		}
	}
	return values, nil
}
