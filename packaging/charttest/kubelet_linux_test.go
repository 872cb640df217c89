package charttest

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const (
	tick      = 300 * time.Millisecond
	peersName = "ticketd-peers." + namespace + ".svc.cluster.local"
)

// A kubelet runs each scheduled pod from the unpacked image, in a network namespace with a new address.
type kubelet struct {
	t               *testing.T
	root            string   // the image's files
	entrypoint, env []string // the image's
	processes       sync.Map // *os.Process by pod's name
	down            sync.Map // the names of pods that may not start
	stopped         atomic.Bool
}

func startKubelet(t *testing.T, bundle string) *kubelet {
	config, err := os.ReadFile(bundle + "/config.json")
	check(t, err)
	image := decode[struct {
		Process struct {
			Args, Env []string
			User      struct{ UID int }
		}
	}](t, config).Process
	if image.User.UID == 0 {
		t.Fatal("the image runs as root")
	}
	k := &kubelet{t: t, root: bundle + "/rootfs", entrypoint: image.Args[:1], env: image.Env}
	check(t, errors.Join(os.WriteFile(k.root+"/etc/hosts", nil, 0o644), os.WriteFile(dir+"/hosts", nil, 0o644)))
	t.Cleanup(func() { k.stopped.Store(true) })
	go func() {
		for seen := map[string]bool{}; !k.stopped.Load(); time.Sleep(tick) {
			pods, _ := list[pod](core + "/pods")
			for _, p := range pods {
				if p.Spec.NodeName != "" && !seen[p.Metadata.UID] {
					seen[p.Metadata.UID] = true
					go k.runPod(p, len(seen))
				}
			}
			publishNames()
		}
	}()
	return k
}

// publishNames stands in for the cluster's DNS. Go keeps what it has read of /etc/hosts for 5 s, much as a resolver would.
func publishNames() {
	var hosts strings.Builder
	for _, e := range endpoints("ticketd-peers") {
		fmt.Fprintf(&hosts, "%s %s.%s %[3]s\n", e.Addresses[0], e.Hostname, peersName)
	}
	// The pods have this very file mounted, so it is overwritten in place, and is never empty.
	if file, err := os.OpenFile(dir+"/hosts", os.O_WRONLY, 0); err == nil {
		fmt.Fprintf(file, "%-4096s\n", &hosts)
		file.Close()
	}
}

func (k *kubelet) runPod(p pod, number int) {
	name, path, ip, link := p.Metadata.Name, core+"/pods/"+p.Metadata.Name, fmt.Sprint(subnet, number), fmt.Sprint("pod", number)
	_, err := run("", "sh", "-ec", `ip netns add $0; ip link add name $0 type veth peer name eth0 netns $0; ip link set $0 master hub up
		ip -n $0 link set lo up; ip -n $0 addr add $1/24 dev eth0; ip -n $0 link set eth0 up`, link, ip)
	command, failure := k.command(p, link)
	if err = errors.Join(err, failure); err != nil {
		k.t.Errorf("%s cannot start: %v", name, err)
		return
	}

	var cmd *exec.Cmd
	var killAt time.Time
	var reported string
	exited, phase := make(chan error, 1), "Running"
	for ; !k.stopped.Load(); time.Sleep(tick) {
		select {
		case err := <-exited:
			cmd = nil
			if p.Spec.RestartPolicy == "Never" {
				phase = map[bool]string{true: "Succeeded", false: "Failed"}[err == nil]
			}
		default:
		}
		now, err := get[pod](path)
		if err != nil {
			continue
		}
		_, down := k.down.Load(name)
		switch deleted := now.Metadata.DeletionTimestamp != ""; {
		case deleted && cmd == nil:
			_, err := run("", "sh", "-ec", "ip link del $0; ip netns del $0", link)
			if err = errors.Join(err, call(http.MethodDelete, path, `{"gracePeriodSeconds": 0}`, nil)); err != nil {
				k.t.Error(err)
			}
			return
		case deleted && killAt.IsZero():
			killAt = time.Now().Add(time.Duration(now.Metadata.DeletionGracePeriodSeconds) * time.Second)
			_ = cmd.Process.Signal(syscall.SIGTERM)
		case deleted && time.Now().After(killAt):
			k.t.Errorf("%s has outlasted its grace period", name)
			_ = cmd.Process.Kill()
		case cmd == nil && phase == "Running" && !down:
			started := exec.Command(command[0], command[1:]...)
			started.Stderr = logFile(name)
			started.Stdout = started.Stderr
			if err := started.Start(); err != nil {
				k.t.Error(err)
				return
			}
			cmd = started
			k.processes.Store(name, cmd.Process)
			go func() { exited <- started.Wait() }()
		}
		c := p.Spec.Containers[0]
		ready := map[bool]string{true: "True", false: "False"}[cmd != nil && passes(c, c.ReadinessProbe, ip)]
		status := fmt.Sprintf(`{"status": {"phase": %q, "podIP": %q, "podIPs": [{"ip": %[2]q}], "conditions": [{"type": "Ready", "status": %q}]}}`, phase, ip, ready)
		if status != reported && call(http.MethodPatch, path+"/status", status, nil) == nil {
			reported = status
		}
	}
}

// crash kills a pod's process, and keeps it from starting until its name is deleted from k.down.
func (k *kubelet) crash(name string) {
	k.down.Store(name, true)
	process, _ := k.processes.Load(name)
	check(k.t, process.(*os.Process).Kill())
}

func passes(c container, p *probe, ip string) bool {
	for _, port := range c.Ports {
		if p != nil && port.Name == p.HTTPGet.Port {
			prober := http.Client{Timeout: 3 * time.Second, Transport: unverified.Transport}
			res, err := prober.Get(fmt.Sprintf("%s://%s:%d%s", p.HTTPGet.Scheme, ip, port.ContainerPort, p.HTTPGet.Path))
			return err == nil && res.Body.Close() == nil && res.StatusCode == http.StatusOK
		}
	}
	return false
}

// command returns one that becomes the pod's container: with its mounts, user and variables, and no privileges.
func (k *kubelet) command(p pod, netns string) ([]string, error) {
	c, user := p.Spec.Containers[0], p.Spec.SecurityContext
	script := fmt.Sprintf("mount --bind %s %[1]s; mount --bind %s/hosts %[1]s/etc/hosts\n", k.root, dir)
	for _, mount := range c.VolumeMounts {
		for _, v := range p.Spec.Volumes {
			if v.Name != mount.Name {
				continue
			}
			source, err := prepareVolume(p, v)
			if err = errors.Join(err, os.MkdirAll(k.root+mount.MountPath, 0o755)); err != nil {
				return nil, err
			}
			script += fmt.Sprintf("mount --bind %s %s\n", source, k.root+mount.MountPath)
		}
	}
	if c.SecurityContext.ReadOnlyRootFilesystem {
		script += "mount -o remount,bind,ro " + k.root + "\n"
	}
	chroot, _ := exec.LookPath("chroot")
	command := []string{"nsenter", "--net=/run/netns/" + netns, "unshare", "--mount", "sh", "-ec", script + `exec "$@"`, "sh", "setpriv", "--no-new-privs", "env", "-i"}
	env, err := variables(p)
	command = append(append(command, k.env...), "KUBERNETES_SERVICE_HOST="+gateway, "KUBERNETES_SERVICE_PORT=6443")
	for name, value := range env {
		command = append(command, name+"="+value)
	}
	command = append(command, chroot, fmt.Sprintf("--userspec=%d:%d", user.RunAsUser, user.RunAsGroup), fmt.Sprint("--groups=", user.FSGroup), k.root)
	command = append(command, k.entrypoint...)
	for _, arg := range c.Args {
		command = append(command, expand(arg, env))
	}
	return command, err
}

var reference = regexp.MustCompile(`\$\$|\$\(\w+\)`)

func expand(text string, env map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		if found == "$$" {
			return "$"
		}
		return env[strings.Trim(found, "$()")]
	})
}

func variables(p pod) (map[string]string, error) {
	c, env := p.Spec.Containers[0], map[string]string{}
	for _, from := range c.EnvFrom {
		data, err := secret(from.SecretRef.Name)
		if err != nil {
			return nil, err
		}
		for name, value := range data {
			env[name] = string(value)
		}
	}
	fields := map[string]string{"metadata.name": p.Metadata.Name}
	for label, value := range p.Metadata.Labels {
		fields["metadata.labels['"+label+"']"] = value
	}
	for _, variable := range c.Env {
		env[variable.Name] = expand(variable.Value, env) + fields[variable.ValueFrom.FieldRef.FieldPath]
	}
	return env, nil
}

// prepareVolume returns the directory of a claim, a Secret or the service account. It belongs to root and the pod's fsGroup.
func prepareVolume(p pod, v volume) (source string, err error) {
	source = filepath.Join(dir, p.Metadata.UID, v.Name)
	var files map[string][]byte
	mode := os.FileMode(0o440)
	switch {
	case v.PersistentVolumeClaim.ClaimName != "":
		var claim struct{ Spec struct{ VolumeName string } }
		err = call(http.MethodGet, core+"/persistentvolumeclaims/"+v.PersistentVolumeClaim.ClaimName, "", &claim)
		source = filepath.Join(dir, claim.Spec.VolumeName)
	case v.Secret.SecretName != "":
		files, err = secret(v.Secret.SecretName)
		mode = os.FileMode(v.Secret.DefaultMode)
	default:
		var request struct{ Status struct{ Token string } }
		err = call(http.MethodPost, core+"/serviceaccounts/"+p.Spec.ServiceAccountName+"/token", `{"spec": {}}`, &request)
		authority, _ := os.ReadFile(dir + "/apiserver.crt")
		files = map[string][]byte{"token": []byte(request.Status.Token), "ca.crt": authority, "namespace": []byte(namespace)}
	}
	group := p.Spec.SecurityContext.FSGroup
	err = errors.Join(err, os.MkdirAll(source, 0o755), os.Chown(source, 0, group), os.Chmod(source, 0o775))
	for name, data := range files {
		file := filepath.Join(source, name)
		err = errors.Join(err, os.WriteFile(file, data, mode), os.Chown(file, 0, group))
	}
	return source, err
}
