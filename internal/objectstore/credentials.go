package objectstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/singleflight"
	"gopkg.in/ini.v1"
)

const lookupTimeout = 30 * time.Second

// accessKeys gives the library the credentials that refresh last found. Left to look
// for them itself, the library holds a mutex meanwhile, and other calls wait for that
// whatever their contexts say.
type accessKeys struct {
	cache   *credentials.Credentials
	lookups singleflight.Group
	latest  atomic.Pointer[credentials.Value]
}

func newAccessKeys() *accessKeys {
	return &accessKeys{cache: credentials.New(&sources{})}
}

// refresh looks for credentials if there are none, or they are about to expire.
func (k *accessKeys) refresh(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	lookup := k.lookups.DoChan("", func() (any, error) {
		shared, cancel := context.WithTimeout(context.Background(), lookupTimeout)
		defer cancel()
		value, err := k.cache.GetWithContext(&credentials.CredContext{Context: shared})
		if err == nil {
			k.latest.Store(&value)
		}
		return nil, err
	})
	select {
	case result := <-lookup:
		if result.Err != nil {
			// Not wrapped: a missing file of credentials must not pass for a missing object.
			return errors.New("looking for S3 credentials: " + result.Err.Error())
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("looking for S3 credentials: %w", ctx.Err())
	}
}

func (k *accessKeys) IsExpired() bool { return true }

func (k *accessKeys) Retrieve() (credentials.Value, error) { return *k.latest.Load(), nil }

func (k *accessKeys) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return k.Retrieve()
}

// sources tries the environment, the shared files, and then the role of the pod,
// container or machine. The library's Chain would pass over a source that is faulty,
// and in the end send requests unsigned.
type sources struct {
	used credentials.Provider
}

func (s *sources) IsExpired() bool { return s.used == nil || s.used.IsExpired() }

func (s *sources) Retrieve() (credentials.Value, error) { return s.RetrieveWithCredContext(nil) }

func (s *sources) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	s.used = nil
	try := func(source credentials.Provider) (credentials.Value, error) {
		value, err := source.RetrieveWithCredContext(cc)
		if err == nil && value.AccessKeyID != "" && value.SecretAccessKey != "" {
			s.used = source
		}
		return value, err
	}

	value, _ := try(&credentials.EnvAWS{}) // never fails
	if s.used != nil {
		return value, nil
	} else if value.AccessKeyID != "" || value.SecretAccessKey != "" {
		return value, errors.New("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither")
	}

	// The library passes over role_arn, and the requests would go out under some other identity.
	if sharedProfile()["role_arn"] != "" {
		return value, errors.New("the profile has a role_arn, which ticketd cannot assume; in a profile without one, " +
			"set credential_process = aws configure export-credentials --profile THAT_PROFILE")
	}
	value, err := try(&credentials.FileAWSCredentials{})
	if s.used != nil {
		return value, nil
	} else if err != nil && hasSharedCredentials() {
		return value, fmt.Errorf("in the shared credentials file: %w", withoutFileText(err))
	}

	value, err = try(&credentials.IAM{})
	if s.used == nil {
		return value, errors.Join(errors.New("AWS_ACCESS_KEY_ID is not set, the shared credentials file has none, and no role gave any"), err)
	}
	return value, nil
}

// hasSharedCredentials reports whether the user means the shared files to be used.
func hasSharedCredentials() bool {
	if os.Getenv("AWS_PROFILE") != "" || os.Getenv("AWS_SHARED_CREDENTIALS_FILE") != "" || len(sharedProfile()) > 0 {
		return true
	}
	home, err := os.UserHomeDir()
	if err == nil {
		_, err = os.Stat(filepath.Join(home, ".aws", "credentials"))
	}
	return err == nil
}

// sharedProfile returns the settings of the chosen profile in the shared files.
func sharedProfile() map[string]string {
	name := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	home, _ := os.UserHomeDir() // without one, only the files that variables name are found
	settings := map[string]string{}
	for _, path := range []string{
		cmp.Or(os.Getenv("AWS_CONFIG_FILE"), filepath.Join(home, "/.aws/config")),
		cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), filepath.Join(home, "/.aws/credentials")),
	} {
		if file, err := ini.Load(path); err == nil {
			maps.Copy(settings, file.Section("profile "+name).KeysHash())
			maps.Copy(settings, file.Section(name).KeysHash())
		}
	}
	return settings
}

// withoutFileText replaces the parser's errors that quote a line, which may be a secret.
func withoutFileText(err error) error {
	if ini.IsErrDelimiterNotFound(err) || ini.IsErrEmptyKeyName(err) || strings.Contains(err.Error(), "closing key quote") {
		return errors.New("a line is not of the form NAME = VALUE")
	}
	return err
}
