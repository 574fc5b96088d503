package wording

import (
	"cmp"
	"strings"

	"github.com/gpumatrix/gpumatrix/matrix"
	"github.com/gpumatrix/gpumatrix/results/query"
)

// Title names a cell's software, as in "pytorch 2.10.0, CUDA 12.9, cuDNN 9.10.2".
func Title(cell matrix.Result) string {
	values := query.Software(cell)
	parts := make([]string, 0, len(values))
	for _, v := range values {
		switch v.Axis {
		case matrix.AxisVersion:
		case matrix.AxisFramework:
			parts = append(parts, strings.TrimSpace(v.Value+" "+query.Value(cell, matrix.AxisVersion)))
		default:
			parts = append(parts, matrix.AxisTitle(v.Axis)+" "+v.Value)
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "the project's command")
}
