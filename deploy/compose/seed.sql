-- The example warehouse: two source tables, and a role that may read them and
-- create the schemas dw and dimload.
\getenv password LOADER_PASSWORD
create role loader login password :'password';
grant create on database :"DBNAME" to loader;

create schema hr;
create table hr.employees (
    emp_id     integer primary key,
    emp_name   text not null,
    emp_salary numeric(10, 2) not null
);
insert into hr.employees values
    (1001, 'Jennifer', 7000),
    (1002, 'Michael', 8000),
    (1003, 'Henry', 9000);

create schema crm;
create table crm.customers (
    customer_id integer primary key,
    name        text not null,
    city        text,
    segment     text
);
insert into crm.customers values
    (1, 'Linda', 'Boston', 'retail'),
    (2, 'Omar', 'Lyon', 'wholesale'),
    (3, 'Yuki', null, 'retail');

grant usage on schema hr, crm to loader;
grant select on hr.employees, crm.customers to loader;
