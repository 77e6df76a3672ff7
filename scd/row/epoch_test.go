package row_test

import (
	"testing"

	"github.com/dimload/dimload/scd/row"
)

func TestEpochTimesAreUTC(t *testing.T) {
	oslo := zone(t, "Europe/Oslo")
	spellings{
		"1704153600": "2024-01-02 00:00:00+00", "1704153600.25": "2024-01-02 00:00:00.25+00",
		"1.7041536e9": "2024-01-02 00:00:00+00", "-0.5": "1969-12-31 23:59:59.5+00", "0": "1970-01-01 00:00:00+00",
		"20240102": "1970-08-23 06:15:02+00", "2024-01-02 01:00": "2024-01-02 00:00:00+00",
		"1704153600000": "!date_format", "1e30": "!date_format", "1.0000001": "!microseconds",
	}.check(t, "timestamptz", row.Format{Date: row.EpochSeconds, Zone: oslo})
	spellings{"1704153600123": "2024-01-02 00:00:00.123"}.check(t, "timestamp", row.Format{Date: row.EpochMillis})
	spellings{"1704153600000001": "2024-01-02 00:00:00.000001"}.check(t, "timestamp", row.Format{Date: row.EpochMicros})
	spellings{"1704153600000": "2024-01-02", "1704153600001": "!lose"}.check(t, "date", row.Format{Date: row.EpochMillis})
	spellings{"1704153600": "!epoch_s", "1704153600000": "!epoch_ms", "170415360000": "!epoch_ms"}.
		check(t, "timestamptz", row.Format{})
}
