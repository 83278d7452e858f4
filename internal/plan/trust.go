package plan

import "iter"

// Derived returns the ids of all that rests on root, directly or not. basis yields each id with the ids that it was
// derived from. The time is linear in those edges.
func Derived(root string, basis iter.Seq2[string, []string]) map[string]bool {
	users := map[string][]string{}
	for id, from := range basis {
		for _, source := range from {
			users[source] = append(users[source], id)
		}
	}
	derived := map[string]bool{}
	for pending := []string{root}; len(pending) > 0; pending = pending[1:] {
		for _, id := range users[pending[0]] {
			if id != root && !derived[id] {
				derived[id] = true
				pending = append(pending, id)
			}
		}
	}
	return derived
}
