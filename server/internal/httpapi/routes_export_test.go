package httpapi

import "slices"

// RouteParams returns what each route accepts, by "METHOD /path". A route that
// honours an idempotency key has that header among its parameters.
func RouteParams() map[string][]string {
	all := map[string][]string{}
	for _, r := range slices.Concat(routes[:]...) {
		params := slices.Clone(r.params)
		if r.key == keyHonoured {
			params = append(params, "Idempotency-Key")
		}
		all[r.method+" "+r.path] = params
	}
	return all
}
