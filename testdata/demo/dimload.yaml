# The dimensions of `dimload demo`, which loads each one's January file and then
# its February file.
target: local
dimensions:
  employees:
    source: {file: employees_2024-02-01.csv}
    key: [emp_id]
    columns:
      emp_id: {type: integer}
      emp_salary: {type: integer}
      dept_id: {type: integer}
    meta: {surrogate_key: employee_key}
  customers:
    source: {file: customers_2024-02-01.csv}
    key: [customer_id]
    columns:
      customer_id: {type: integer}
    meta: {surrogate_key: customer_key}
