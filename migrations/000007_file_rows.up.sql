-- How many rows a dimension's file had, so that a load notices when it has been cut short since.
alter table dimload.files add column row_count bigint;
