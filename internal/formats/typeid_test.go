package formats

import (
	"slices"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
)

func TestTypeIDsRiseAndDecode(t *testing.T) {
	ids := testkit.Must(testkit.Must(WithPrefix("TypeID", "api_key"))(t).Many(10_000))(t)
	if !slices.IsSorted(ids) || len(slices.Compact(slices.Clone(ids))) != len(ids) {
		t.Error("they do not rise strictly")
	}
	d := testkit.Must(Decode(strings.ToUpper(ids[0]), "", "", ""))(t)
	if d.ID != ids[0] || d.Format != "typeid" || d.Prefix != "api_key" || d.Fields["version"] != 7 || d.UnixMS == nil {
		t.Errorf("%s is %+v", ids[0], d)
	}
}

func TestATypeIDOfItsSpecification(t *testing.T) {
	d := testkit.Must(Decode(`"prefix_01h455vb4pex5vsknk084sn02q"`, "", "", ""))(t)
	if d.UUID != "01890a5d-ac96-774b-bcce-b302099a8057" || d.Time != "2023-06-30T03:34:18.518Z" {
		t.Errorf("%+v", d)
	}
}

func TestBadTypeIDsAndPrefixesAreRefused(t *testing.T) {
	for _, value := range []string{"cus_", "_01h455vb4pex5vsknk084sn02q", "cus_81h455vb4pex5vsknk084sn02q", "cus_01h455vb4pex5vsknk084sn0é", "c1_01h455vb4pex5vsknk084sn02q"} {
		if _, err := Decode(value, "", "", ""); err == nil || !strings.Contains(err.Error(), "is not a TypeID") {
			t.Errorf("%s gave %v", value, err)
		}
	}
	for _, prefix := range []string{"Cus", "cus_", "v2", strings.Repeat("a", 64)} {
		if _, err := WithPrefix("typeid", prefix); err == nil || !strings.Contains(err.Error(), "63 letters") {
			t.Errorf("%s gave %v", prefix, err)
		}
	}
	if _, err := WithPrefix("ulid", "cus"); err == nil || !strings.Contains(err.Error(), "only a typeid") {
		t.Errorf("a ULID with a prefix gave %v", err)
	}
}
