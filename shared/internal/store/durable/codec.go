package durable

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"
)

// A stored record is one byte for its format, and then its JSON. From format 2 on,
// the JSON may be replaced by compressedMark and a zlib stream.
const (
	compressedMark = 'z'
	// compressAbove is the size of JSON past which a record, with its keys, may need a second write unit.
	compressAbove = 700
	// maxRecordJSON is far more than any record holds. It bounds the memory that a damaged stream can take.
	maxRecordJSON = 8 << 20
)

// dictionary is text that most records contain, which then takes almost no room in them.
// It is part of the stored format, and must never change.
var dictionary = []byte(`"labels":{"errand.":"parent":{"id":"steps":{"pending":[{"name":"kind":"sleep","signal","call","result":{"v":` +
	`"member":{"fan":"blob":"size":"err":{"code":"handler","msg":"corr":"trace":"Root=1-;Parent=;Sampled=1","out_box":[{"do":"deliver",` +
	`"to":"task#","event":{"out_due":"extras":true,"from":"cp":{"v":null,false,"state":"failed","state":"waiting","state":"running",` +
	`"state":"queued",{"id":"","nonce":"","run":"","tenant":"","ns":"","queue":"default","prog":"","ver":"1","tries":3,"delay":5000,` +
	`"limit":300000,"due":17,"msg":1,"unmoved":true,"sha":"","at":18,"state":"succeeded","spent":1,"last":{"run":"","n":1,` +
	`"lease":{"id":"","at":17,"beat":18,"win":30000,"end":17,"by":""},"ended":17,"out":"succeeded"},"data":{"v":{"res":{"v":{"exp":18`)

var compressors = sync.Pool{New: func() any {
	w, _ := zlib.NewWriterLevelDict(nil, zlib.BestCompression, dictionary) // It fails only for an unknown level.
	return w
}}

func compress(body []byte) []byte {
	out := bytes.NewBuffer([]byte{compressedMark})
	w := compressors.Get().(*zlib.Writer)
	defer compressors.Put(w)
	w.Reset(out)
	_, _ = w.Write(body) // A bytes.Buffer takes all that it is given.
	_ = w.Close()
	return out.Bytes()
}

// SavesWrites reports whether this process uses the features of format 2 that make writes smaller and fewer. It does no I/O.
func (b *Backend) SavesWrites() bool {
	return b.BilledWrites && max(b.Format, int(b.storedFormat.Load())) >= 2
}

// StoredSize returns the bytes that this JSON would take in a record.
func (b *Backend) StoredSize(body []byte) int { return len(b.pack(1, body)) - 1 }

// pack returns the stored bytes of a record that needs the given format.
func (b *Backend) pack(format byte, body []byte) []byte {
	if len(body) > compressAbove && b.SavesWrites() {
		if small := compress(body); len(small) < len(body) {
			format, body = max(format, 2), small
		}
	}
	return append([]byte{format}, body...)
}

// unpack returns the JSON of a stored record. zlib's checksum makes damage an error.
func unpack(stored []byte) ([]byte, error) {
	body, compressed := bytes.CutPrefix(stored[1:], []byte{compressedMark})
	if !compressed {
		return body, nil
	}
	r, err := zlib.NewReaderDict(bytes.NewReader(body), dictionary)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, maxRecordJSON))
}
