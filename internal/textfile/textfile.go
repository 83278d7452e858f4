// Package textfile reads text as people save it: UTF-8 with or without a byte order mark, or UTF-16 with one.
package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Read returns a file's text, as Decode does. Its errors name the file.
func Read(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, err := Decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// Decode returns UTF-8 with no byte order mark, in which every line ends in "\n". Another encoding is an error that
// names the line.
func Decode(data []byte) (string, error) {
	decoded, _, err := transform.Bytes(decoder(), data)
	text := lineEnds.Replace(string(decoded))
	if err != nil {
		return "", fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", strings.Count(text, "\n")+1)
	}
	return text, nil
}

// NewReader decodes a stream to UTF-8, and leaves its line ends as they are.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, decoder()) }

func decoder() transform.Transformer { return unicode.BOMOverride(encoding.UTF8Validator) }
