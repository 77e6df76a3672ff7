package xlsx

import (
	"encoding/xml"
	"fmt"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

const (
	// maxElements bounds the parts that are held in memory, such as the styles.
	maxElements = 1_000_000
	// maxFormat is four times the length that Excel allows a number format.
	maxFormat = 1024
)

var (
	errElements = fmt.Errorf("the workbook has more styles or names than the limit of %d; export CSV", maxElements)
	errNesting  = fmt.Errorf("the workbook's XML is nested deeper than the limit of %d levels", record.MaxDepth)
)

// limitedTokens passes on the tokens of a part that is within the limits.
type limitedTokens struct {
	decoder         *xml.Decoder
	depth, elements int
}

func (l *limitedTokens) Token() (xml.Token, error) {
	token, err := l.decoder.RawToken()
	switch token.(type) {
	case xml.StartElement:
		l.depth++
		l.elements++
	case xml.EndElement:
		l.depth--
	}
	switch {
	case l.depth > record.MaxDepth:
		return nil, errNesting
	case l.elements > maxElements:
		return nil, errElements
	}
	return token, err
}
