package main

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dimload/dimload/scd/source/file"
)

// addFileFlags offers a file source's settings as flags of the same names.
func addFileFlags(cmd *cobra.Command, f *file.Source) {
	flags := cmd.Flags()
	flags.StringVar(&f.Format, "format", "", "the file's `format`: csv, tsv, jsonl, parquet or xlsx")
	flags.StringVar(&f.Encoding, "encoding", "", "the file's `encoding`, such as windows-1252 (default UTF-8)")
	flags.StringVar(&f.DateFormat, "date-format", "", "the `order` of its dates, such as DD/MM/YYYY, or epoch_ms")
	flags.StringVar(&f.Decimal, "decimal", "", "its decimal `separator`")
	flags.StringVar(&f.Sheet, "sheet", "", "the workbook's `sheet`")
	flags.BoolVar(&f.Exact, "exact", false, "keep the cells' outer white space and Unicode form")
	flags.StringSliceVar(&f.Nulls, "nulls", nil, "the `texts` that stand for NULL")
	flags.StringVar(&f.Separator, "separator", "", "the `text` between cells (default: comma, semicolon, tab or pipe)")
	flags.StringVar(&f.Quote, "quote", "", "the `character` around a cell, or none")
	flags.StringVar(&f.Escape, "escape", "", "`backslash`, if a backslash makes the next character text")
	flags.Func("header", "the `line` of the header, from 1", func(text string) (err error) {
		f.Header, err = strconv.Atoi(text)
		if err != nil || f.Header < 1 {
			return errors.New("write the number of the header's line, from 1")
		}
		return nil
	})
	flags.Func("footer", "how many last `rows` to drop, not counting blank ones", func(text string) error {
		rows, err := strconv.Atoi(text)
		if err != nil || rows < 0 {
			return errors.New("write a number of rows")
		}
		f.Footer = cmp.Or(rows, file.NoFooter)
		return nil
	})
	completeWords(cmd, "format", file.CSV, file.TSV, file.JSONL, file.Parquet, file.XLSX)
	completeWords(cmd, "quote", file.NoQuote)
	completeWords(cmd, "escape", file.Backslash)
}
