-- How a load read its sources: the rows that left them; full, changes or watermark; and for full, why.
alter table dimload.runs add fetched bigint, add method text, add reason text;
