package statefulset

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	// accountDir is where Kubernetes puts a pod's credentials.
	accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	callLimit  = 5 * time.Second
	maxReply   = 1 << 20
)

var (
	errNotFound = errors.New("not found")
	errExists   = errors.New("exists")
)

// api makes the three calls to Kubernetes that a pod needs, which are too few for its client library.
type api struct {
	url, namespace, tokenFile string
	client                    *http.Client
}

func openAPI() (*api, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, errors.New("--statefulset works only in a Kubernetes pod, and KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set")
	}
	namespace, err := os.ReadFile(filepath.Join(accountDir, "namespace"))
	if err != nil {
		return nil, fmt.Errorf("--statefulset needs the pod's service account: %w", err)
	}
	authority, err := os.ReadFile(filepath.Join(accountDir, "ca.crt"))
	if err != nil {
		return nil, fmt.Errorf("--statefulset needs the pod's service account: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority) // with none, every call fails and says why
	return &api{
		url: "https://" + net.JoinHostPort(host, port), namespace: strings.TrimSpace(string(namespace)), tokenFile: filepath.Join(accountDir, "token"),
		client: &http.Client{Timeout: callLimit, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}},
	}, nil
}

// replicas returns how many pods a StatefulSet is meant to have.
func (a *api) replicas(ctx context.Context, name string) (int, error) {
	reply, err := a.call(ctx, http.MethodGet, "/apis/apps/v1/namespaces/"+a.namespace+"/statefulsets/"+name+"/scale", nil)
	if err != nil {
		return 0, err
	}
	var scale struct{ Spec struct{ Replicas int } }
	err = json.Unmarshal(reply, &scale)
	return scale.Spec.Replicas, err
}

func (a *api) hasConfigMap(ctx context.Context, name string) (bool, error) {
	_, err := a.call(ctx, http.MethodGet, "/api/v1/namespaces/"+a.namespace+"/configmaps/"+name, nil)
	if errors.Is(err, errNotFound) {
		return false, nil
	}
	return err == nil, err
}

// createConfigMap reports whether this very call has created it.
func (a *api) createConfigMap(ctx context.Context, name, note string) (bool, error) {
	body, _ := json.Marshal(map[string]map[string]string{"metadata": {"name": name}, "data": {"note": note}})
	_, err := a.call(ctx, http.MethodPost, "/api/v1/namespaces/"+a.namespace+"/configmaps", body)
	if errors.Is(err, errExists) {
		return false, nil
	}
	return err == nil, err
}

func (a *api) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	token, err := os.ReadFile(a.tokenFile) // each time, since Kubernetes replaces it
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, method, a.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	req.Header.Set("Content-Type", "application/json")
	res, err := a.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(res.Body, maxReply))
	switch res.StatusCode {
	case http.StatusOK, http.StatusCreated:
		return reply, err
	case http.StatusNotFound:
		err = errNotFound
	case http.StatusConflict:
		err = errExists
	default:
		err = fmt.Errorf("%s: %.300s", res.Status, reply)
	}
	return nil, fmt.Errorf("%s %s: %w", method, path, err)
}
