package client

import (
	"encoding/json"
	"strconv"
)

// AutoHeadroom, as the Headroom of a sequence or a code space, sets it back to the default, which follows demand.
const AutoHeadroom = -1

func headroomText(headroom int64) string {
	switch headroom {
	case 0:
		return ""
	case AutoHeadroom:
		return "auto"
	}
	return strconv.FormatInt(headroom, 10)
}

// MarshalJSON writes the definition as the API takes it.
func (config CodeSpaceConfig) MarshalJSON() ([]byte, error) {
	type plain CodeSpaceConfig
	return json.Marshal(struct {
		plain
		Headroom string `json:"headroom,omitempty"`
	}{plain(config), headroomText(config.Headroom)})
}
