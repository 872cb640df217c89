package httpapi

import "strings"

// RouteParams returns what each route accepts, by "METHOD /path". A route that
// honours an idempotency key has that header among its parameters.
func RouteParams() map[string][]string {
	all := map[string][]string{}
	for _, r := range routes {
		params := strings.Fields(r.params)
		if r.key == keyHonoured {
			params = append(params, "Idempotency-Key")
		}
		all[r.pattern] = params
	}
	return all
}
