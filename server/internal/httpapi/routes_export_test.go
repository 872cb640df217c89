package httpapi

// Patterns returns every route, as "METHOD /path".
func Patterns() (all []string) {
	for _, group := range routes {
		for _, r := range group.routes {
			all = append(all, r.pattern)
		}
	}
	return all
}
