package server

import (
	"syscall"
)

const (
	maxHTTPConnections = 16384
	maxRESPConnections = 10_000
	// ownDescriptors is what the node may need for its peers and its files.
	ownDescriptors = 1280
)

// limitConnections keeps clients from taking the descriptors that the node needs
// for its peers and its files. Under a low limit, it keeps a quarter for those.
func limitConnections(config *Config) (http, resp int) {
	http = maxHTTPConnections
	if config.RESPAddr != "" {
		resp = maxRESPConnections
	}
	wanted := http + resp
	var allowed syscall.Rlimit // Go has raised it as far as it may
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &allowed) != nil || allowed.Cur >= uint64(wanted+ownDescriptors) {
		return http, resp
	}
	descriptors := int(allowed.Cur)
	forClients := descriptors - min(max(descriptors/4, 128), descriptors/2, ownDescriptors)
	http, resp = http*forClients/wanted, resp*forClients/wanted
	config.Cluster.Logger.Warn("the limit on open files allows fewer client connections than usual; raise it with ulimit -n or LimitNOFILE",
		"limit", descriptors, "http_connections", http, "redis_connections", resp)
	return http, resp
}
