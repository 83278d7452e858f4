package handoff

import _ "embed"

// Schema is the JSON Schema of Handoff, for consumers in other languages.
//
//go:embed action-handoff.v1.schema.json
var Schema string
