package porttest

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/errand/errand/shared/internal/store/port"
)

var blobScenarios = []scenario{
	{"a blob of any size comes back until it is deleted", blobRoundTrips},
	{"deleting a folder spares its neighbours", folderIsDeleted},
	{"blob keys are plain paths of limited length", blobKeyLimits},
}

const largeBlobBytes = 2 << 20

func noise(size int) []byte {
	value := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value) // never fails
	return value
}

func wantBlob(t *testing.T, p port.Ports, name string, want []byte) {
	t.Helper()
	got, err := p.Blobs.Get(t.Context(), name)
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("blob %.40s: %d bytes and error %v, want the %d that were put", name, len(got), err, len(want))
	}
	clear(got)
}

func blobRoundTrips(t *testing.T, p port.Ports) {
	const name = "tasks/A-1/data_0"
	for _, size := range []int{0, 10_000, largeBlobBytes} {
		wantError(t, "a missing blob", errorOf(p.Blobs.Get(t.Context(), name)), port.ErrNotFound)
		for range 2 {
			value := noise(size)
			must(t, p.Blobs.Put(t.Context(), name, value))
			clear(value)
		}
		wantBlob(t, p, name, noise(size))
		wantBlob(t, p, name, noise(size))
		must(t, p.Blobs.Delete(t.Context(), name))
		must(t, p.Blobs.Delete(t.Context(), name))
	}
	wantError(t, "a deleted blob", errorOf(p.Blobs.Get(t.Context(), name)), port.ErrNotFound)
}

func folderIsDeleted(t *testing.T, p port.Ports) {
	inside, outside := []string{"t/a/1", "t/a/deeper/2", "t/a/large"}, []string{"t/A/1", "t/a-/1", "t/a0", "t/ab/1"}
	for _, name := range append(inside, outside...) {
		must(t, p.Blobs.Put(t.Context(), name, []byte(name)))
	}
	must(t, p.Blobs.Put(t.Context(), "t/a/larger", noise(largeBlobBytes)))
	must(t, p.Blobs.DeleteFolder(t.Context(), "t/a/"))
	must(t, p.Blobs.DeleteFolder(t.Context(), "t/a/"))
	for _, name := range append(inside, "t/a/larger") {
		wantError(t, name, errorOf(p.Blobs.Get(t.Context(), name)), port.ErrNotFound)
	}
	for _, name := range outside {
		wantBlob(t, p, name, []byte(name))
	}
}

func blobKeyLimits(t *testing.T, p port.Ports) {
	longest := text(port.MaxBlobKeyBytes)
	must(t, p.Blobs.Put(t.Context(), longest, noise(largeBlobBytes)))
	wantBlob(t, p, longest, noise(largeBlobBytes))
	for _, name := range []string{"", "/a", "a/", "a//b", "a/../b", "a b", "é", "a\n", longest + "x"} {
		wantError(t, "put "+name, p.Blobs.Put(t.Context(), name, nil), port.ErrRefused)
		wantError(t, "get "+name, errorOf(p.Blobs.Get(t.Context(), name)), port.ErrRefused)
		wantError(t, "delete "+name, p.Blobs.Delete(t.Context(), name), port.ErrRefused)
	}
	for _, folder := range []string{"", "/", "a", "a//"} {
		wantError(t, "folder "+folder, p.Blobs.DeleteFolder(t.Context(), folder), port.ErrRefused)
	}
}
