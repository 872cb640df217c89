package cluster

import (
	"bytes"
	"encoding/binary"
	"io"
	"regexp"
)

var clusterIDPattern = regexp.MustCompile(`^[0-9a-z-]+$`)

// BackupCluster returns the ID of the cluster that a backup of any format comes from,
// or "" if it does not begin as a backup does. It reads only the start, and checks no more.
func BackupCluster(backup io.Reader) (string, error) {
	head, err := io.ReadAll(io.LimitReader(backup, 128))
	head, isBackup := bytes.CutPrefix(head, []byte(backupMagic))
	if err != nil || !isBackup || len(head) == 0 {
		return "", err
	}
	length, size := binary.Uvarint(head[1:]) // after the format
	if rest := head[1+max(size, 0):]; length <= uint64(len(rest)) && clusterIDPattern.Match(rest[:length]) {
		return string(rest[:length]), nil
	}
	return "", nil
}
