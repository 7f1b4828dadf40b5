package sim

import (
	"bytes"
	"context"
	"maps"
	"strings"
	"time"

	"github.com/errand/errand/shared/internal/store/port"
)

var (
	blobLost    = newEvent("a blob is lost")
	blobCut     = newEvent("a blob is cut short")
	blobAltered = newEvent("a digit of a blob changes")
)

// damageLater sometimes harms a blob that has just been stored. The adapter keeps the true bytes, for the audits.
func (w *world) damageLater(key string) {
	delete(w.damaged, key)
	if !w.spendFault(w.conditions.damageRate) {
		return
	}
	w.after(w.upTo(oneOf(w.random, 0, 4*w.conditions.latency, time.Minute)), func() {
		value, err := w.ports.Blobs.Get(context.Background(), key)
		if err != nil {
			return
		}
		w.notef("  the blob %s is harmed", key)
		// The cuts and the change leave text that may well still parse.
		switch digit := bytes.LastIndexAny(value, "12345678"); {
		case w.chance(0.3) || digit < 0:
			w.count(blobLost)
			value = nil
		case w.chance(0.5):
			w.count(blobAltered)
			value[digit]++
		default:
			w.count(blobCut)
			value = value[:oneOf(w.random, digit, bytes.LastIndexByte(value[:len(value)-1], '\n')+1, w.IntN(len(value)))]
		}
		w.damaged[key], w.everDamaged[key] = value, true
	})
}

// hadDamage reports whether a blob whose key has this prefix was ever damaged or lost.
func (w *world) hadDamage(prefix string) bool {
	for key := range w.everDamaged {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	return false
}

// restore mends the blobs whose keys have this prefix, as an operator would from a backup.
func (w *world) restore(prefix string) {
	maps.DeleteFunc(w.damaged, func(key string, _ []byte) bool { return strings.HasPrefix(key, prefix) })
}

// damagedBlobs is the blob store as actors see it.
type damagedBlobs struct {
	port.Blobs
	damaged map[string][]byte
}

func (b damagedBlobs) Get(ctx context.Context, key string) ([]byte, error) {
	value, err := b.Blobs.Get(ctx, key)
	switch harmed, isHarmed := b.damaged[key]; {
	case err != nil || !isHarmed:
		return value, err
	case harmed == nil:
		return nil, port.ErrNotFound
	default:
		return bytes.Clone(harmed), nil
	}
}
