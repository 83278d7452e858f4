// Package validate checks arguments against JSON Schema, evaluates conditions and fills in bindings.
//
// Every function depends on its arguments alone: it does no I/O, reads no clock and does bounded work,
// so the session's pure step may call it. All are safe for concurrent use.
package validate

import lru "github.com/hashicorp/golang-lru/v2"

const cachedForms = 4096

// cached remembers what compile made of recent sources, refusals included.
func cached[T any](compile func(source string) (T, error)) func(string) (T, error) {
	type result struct {
		form T
		err  error
	}
	recent, _ := lru.New[string, result](cachedForms) // fails only for a size below one
	return func(source string) (T, error) {
		r, ok := recent.Get(source)
		if !ok {
			r.form, r.err = compile(source)
			recent.Add(source, r)
		}
		return r.form, r.err
	}
}
