package charttest

// The fields of Kubernetes objects that the tests read.

type metadata struct {
	Name, UID, DeletionTimestamp string
	DeletionGracePeriodSeconds   int
	Labels                       map[string]string
}

type pod struct {
	Metadata metadata
	Spec     struct {
		NodeName, ServiceAccountName, RestartPolicy string
		SecurityContext                             struct{ RunAsUser, RunAsGroup, FSGroup int }
		Containers                                  []container
		Volumes                                     []volume
	}
	Status struct {
		Phase, PodIP string
		Conditions   []struct{ Type, Status string }
	}
}

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   struct{ FieldRef struct{ FieldPath string } }
	}
	EnvFrom []struct{ SecretRef struct{ Name string } }
	Ports   []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts                                []struct{ Name, MountPath string }
	SecurityContext                             struct{ ReadOnlyRootFilesystem bool }
	StartupProbe, LivenessProbe, ReadinessProbe *probe
}

type probe struct {
	HTTPGet struct{ Path, Port, Scheme string }
}

type volume struct {
	Name                  string
	PersistentVolumeClaim struct{ ClaimName string }
	Secret                struct {
		SecretName  string
		DefaultMode uint32
	}
}

type endpoint struct {
	Addresses  []string
	Hostname   string
	Conditions struct{ Ready bool }
}
