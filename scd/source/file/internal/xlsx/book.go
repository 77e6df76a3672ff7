// Package xlsx streams the cells of an Excel workbook, with archive/zip and
// encoding/xml. A cell's type and style decide whether 45000 is a number, a date
// or text; excelize tells them only once it has the whole sheet in memory, and
// unpacks large sheets to disk, where excluded values must not be.
package xlsx

import (
	"archive/zip"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// Book is an open workbook, which reads one sheet at a time.
type Book struct {
	// Sheets has the worksheets, in the order of their tabs.
	Sheets []Sheet

	ctx      context.Context
	parts    map[string]*zip.File // by lower-case name
	from1904 bool
	// uncalculated means that the writer asks for the formulas to be calculated on opening.
	uncalculated bool
	styles       []style
	shared       sharedStrings
	sheet        sheetReader
}

// Sheet is one worksheet.
type Sheet struct {
	Name   string
	Hidden bool
	part   string
}

func (s Sheet) String() string { return s.Name }

func damaged(err error) error {
	return fmt.Errorf("the file is cut short, damaged or not an .xlsx workbook (%w); copy or save it again", err)
}

// Open reads all of a workbook but its sheets.
func Open(ctx context.Context, data *io.SectionReader) (*Book, error) {
	var magic [4]byte
	if _, err := data.ReadAt(magic[:], 0); err == nil && string(magic[:]) == "\xd0\xcf\x11\xe0" {
		return nil, errors.New("the workbook is in the old .xls format, or has a password; " +
			"save it as .xlsx with no password, or as CSV")
	}
	archive, err := record.OpenZip(data)
	if err != nil {
		return nil, damaged(err)
	}
	b := &Book{ctx: ctx, parts: map[string]*zip.File{}}
	for _, part := range archive.File {
		b.parts[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
	}
	root, err := b.relations("")
	if err != nil {
		return nil, err
	}
	return b, b.readWorkbook(root.ofKind("officeDocument"))
}

func (b *Book) readWorkbook(part string) error {
	var workbook struct {
		Properties struct {
			From1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Calculation struct {
			OnLoad bool `xml:"fullCalcOnLoad,attr"`
		} `xml:"calcPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	if err := b.decode(part, &workbook); err != nil {
		return err
	}
	links, err := b.relations(part)
	if err != nil {
		return err
	}
	sheets := map[string]string{}
	for _, link := range links {
		if path.Base(link.Type) == "worksheet" { // not a chart
			sheets[link.ID] = link.Target
		}
	}
	for _, s := range workbook.Sheets {
		if part, ok := sheets[s.ID]; ok {
			hidden := s.State != "" && s.State != "visible"
			b.Sheets = append(b.Sheets, Sheet{Name: s.Name, Hidden: hidden, part: part})
		}
	}
	if len(b.Sheets) == 0 {
		return damaged(errors.New("it has no worksheet"))
	}
	b.from1904, b.uncalculated = workbook.Properties.From1904, workbook.Calculation.OnLoad
	if part := links.ofKind("styles"); part != "" {
		if err := b.readStyles(part); err != nil {
			return err
		}
	}
	if part := links.ofKind("sharedStrings"); part != "" {
		return b.readShared(part)
	}
	return nil
}

type relations []struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

// relations lists the parts that a part, or for "" the file, links to.
func (b *Book) relations(part string) (relations, error) {
	var list struct {
		Links relations `xml:"Relationship"`
	}
	folder, name := path.Split(part)
	err := b.decode(folder+"_rels/"+name+".rels", &list)
	for i, link := range list.Links {
		if !path.IsAbs(link.Target) {
			link.Target = folder + link.Target
		}
		list.Links[i].Target = strings.TrimPrefix(path.Clean(link.Target), "/")
	}
	return list.Links, err
}

func (links relations) ofKind(kind string) string {
	for _, link := range links {
		if path.Base(link.Type) == kind {
			return link.Target
		}
	}
	return ""
}

// open relies on archive/zip to hold a part to its stated size.
func (b *Book) open(name string) (io.ReadCloser, error) {
	part := b.parts[strings.ToLower(name)]
	if part == nil {
		return nil, damaged(fmt.Errorf("it lacks the part %q", name))
	}
	if err := record.CheckMember(part); err != nil {
		return nil, err
	}
	content, err := part.Open()
	if err != nil {
		return nil, damaged(err)
	}
	return content, nil
}

// decode reads a small part into a struct.
func (b *Book) decode(name string, into any) error {
	content, err := b.open(name)
	if err != nil {
		return err
	}
	defer content.Close()
	tokens := &limitedTokens{decoder: xml.NewDecoder(io.LimitReader(content, 4*record.MaxRow))}
	err = xml.NewTokenDecoder(tokens).Decode(into)
	if err != nil && !errors.Is(err, errNesting) && !errors.Is(err, errElements) {
		return damaged(err)
	}
	return err
}
