package brain

import (
	"encoding/json"
	"regexp"
	"strings"
)

// Playbook is the header of a plan written in advance, which a ruling may name instead of having one made.
type Playbook struct {
	Name, Description string
	// Params holds a JSON Schema for each of the ruling's args.
	Params json.RawMessage
	// Phrasings lists ways to ask for it, for a brain that can only compare words.
	Phrasings func() []Phrasing `json:"-"`
}

// Phrasing is a request with ${name} in the place of each value.
type Phrasing string

var slot = regexp.MustCompile(`\\\$\\\{(\w+)\\\}`)

// Match returns the values of a request that is worded in this way, whatever its case and spacing, or else nil.
func (p Phrasing) Match(request string) map[string]string {
	bare := func(text string) string {
		return strings.TrimRight(strings.Join(strings.Fields(text), " "), ".!?。！？")
	}
	pattern, err := regexp.Compile(`(?i)^(?:please |请)?` + slot.ReplaceAllString(regexp.QuoteMeta(bare(string(p))), `(?P<$1>.+?)`) + `(?:,? please)?$`)
	if err != nil {
		return nil
	}
	found := pattern.FindStringSubmatch(bare(request))
	if found == nil {
		return nil
	}
	values := map[string]string{}
	for i, name := range pattern.SubexpNames()[1:] {
		values[name] = found[i+1]
	}
	return values
}
