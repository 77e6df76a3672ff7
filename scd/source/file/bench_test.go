package file_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/dimload/dimload/scd/source/file"
)

type customer struct {
	ID                                                         int64
	First, Last, Email, Phone, Street, City, State, Zip, Group string

	Amount int64 `parquet:"Amount,decimal(2:12)"`
	Signup int32 `parquet:"Signup,date"`
}

var customerNames = strings.Fields("id first last email phone street city state zip group amount signup")

func customerAt(i int) customer {
	return customer{
		int64(i), fmt.Sprintf("First%03x", i*7%4096), fmt.Sprintf("Last%05x", i*31%(1<<20)), fmt.Sprintf("user%d@example.com", i),
		fmt.Sprintf("+1-555-%07d", i), fmt.Sprintf("%d %08x Street", i%9999, i*7919), fmt.Sprint("City", i%5000), fmt.Sprint("S", i%50),
		fmt.Sprintf("%05d", i%99999), "consumer", int64(i % 100000 * 25), int32(14610 + i%5000),
	}
}

func (c customer) cells() []any {
	return []any{c.ID, c.First, c.Last, c.Email, c.Phone, c.Street, c.City, c.State, c.Zip, c.Group, float64(c.Amount) / 100, time.Unix(int64(c.Signup)*86400, 0).UTC()}
}

func customerLines(rows int, format string) string {
	var text strings.Builder
	for i := range rows {
		cells := customerAt(i).cells()
		cells[11] = cells[11].(time.Time).Format(time.DateOnly)
		fmt.Fprintf(&text, format+"\n", cells...)
	}
	return text.String()
}

func customerCSV(rows int) string {
	return strings.Join(customerNames, ",") + "\n" + customerLines(rows, strings.Repeat("%v,", 11)+"%v")
}

var customerFiles = []struct {
	extension string
	content   func(rows int) string
}{
	{"csv", customerCSV},
	{"csv.gz", func(rows int) string { return gzipped(customerCSV(rows)) }},
	{"jsonl", func(rows int) string {
		return customerLines(rows, `{"id":%v,"`+strings.Join(customerNames[1:10], `":%q,"`)+`":%q,"amount":%v,"signup":%q}`)
	}},
	{"parquet", func(rows int) string {
		all := make([]customer, rows)
		for i := range all {
			all[i] = customerAt(i)
		}
		return parquetOf(all)
	}},
	{"xlsx", func(rows int) string {
		book := excelize.NewFile()
		defer book.Close()
		sheet := must(book.NewStreamWriter("Sheet1"))
		var header []any
		for _, name := range customerNames {
			header = append(header, name)
		}
		must(0, sheet.SetRow("A1", header))
		for i := range rows {
			must(0, sheet.SetRow(fmt.Sprint("A", i+2), customerAt(i).cells()))
		}
		must(0, sheet.Flush())
		return must(book.WriteToBuffer()).String()
	}},
}

// BenchmarkRead opens a file of 12 columns and reads it to its end.
func BenchmarkRead(b *testing.B) {
	for _, format := range customerFiles {
		for _, rows := range []int{1000, 1_000_000} {
			b.Run(fmt.Sprint(format.extension, "/", rows), func(b *testing.B) {
				s := file.Source{Path: write(b, b.TempDir(), "in."+format.extension, format.content(rows))}
				b.SetBytes(must(os.Stat(s.Path)).Size())
				b.ReportAllocs()
				for b.Loop() {
					r := must(s.Open(b.Context(), byID))
					for range rows {
						must(r.Next())
					}
					if _, err := r.Next(); !errors.Is(err, io.EOF) {
						b.Fatal(err)
					}
					must(0, r.Close())
				}
			})
		}
	}
}

func BenchmarkOpen(b *testing.B) {
	s := file.Source{Path: write(b, b.TempDir(), "in.csv", customerCSV(10000))}
	b.ReportAllocs()
	for b.Loop() {
		must(0, must(s.Open(b.Context(), byID)).Close())
	}
}
