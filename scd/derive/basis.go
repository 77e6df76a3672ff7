package derive

import (
	"fmt"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/scd/source"
)

// basis digests the mapping and its lookups' rows. inner describes the rows before it.
func (b *binding) basis(inner source.Info) (basis source.Basis) {
	if inner.Basis != nil {
		basis = inner.Basis()
	}
	m := b.plan.Mapping
	parts := [][]byte{[]byte(basis.Digest), fmt.Appendf(nil, "%#v %q %s", m.Columns, m.Where, m.Zone)}
	for _, digest := range b.digests {
		var text string
		if digest != nil {
			text = digest()
		}
		if text == "" {
			basis.Obstacle = "a lookup is dynamic, or its cache is trusted"
		}
		parts = append(parts, []byte(text))
	}
	basis.Digest = checksum.Of(parts...).String()
	return basis
}
