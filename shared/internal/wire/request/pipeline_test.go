package request_test

import (
	"strings"
	"testing"

	"github.com/errand/errand/shared/internal/wire/request"
)

func TestTheBodiesOfThePipelineRoutesAreReadStrictly(t *testing.T) {
	wantVerdicts(t, request.CreatePipeline, []verdict{
		{body: `{` + scope + `"manifest":{}}`},
		{`{` + scope + `"Manifest":{}}`, "/Manifest", "unknown field"},
		{`{"tenant_id":"acme","namespace":"billing","manifest":{}}`, "/queue", "required"},
	})
	wantVerdicts(t, request.PipelineBatch, []verdict{
		{body: `{}`},
		{body: `{"rows":[],"watermark_us":null,"lateness_us":0}`},
		{`{"lateness_us":-1}`, "/lateness_us", "negative"},
		{`{"watermark_us":1.0}`, "/watermark_us", "integer"},
		{`{"watermark":1}`, "/watermark", "unknown field"},
		{`{"rows":[],"rows":[]}`, "/rows", "duplicate"},
		{`{"rows":[` + strings.Repeat("0,", 1_000_000) + `0]}`, "/rows/262144", "at most"},
	})
	wantVerdicts(t, request.Resolve, []verdict{
		{body: `{"halt_id":1}`},
		{`{}`, "/halt_id", "required"},
		{`{"halt_id":1,"row":2}`, "/row", "unknown field"},
	})
	wantVerdicts(t, request.Upgrade, []verdict{
		{body: `{"from_sha256":"ab","manifest":{}}`},
		{`{"manifest":{}}`, "/from_sha256", "required"},
	})
}
