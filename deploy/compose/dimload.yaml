target: ${WAREHOUSE_URL}
dimensions:
  employees:
    source: {table: hr.employees}
    table: dw.employees
    key: [emp_id]
    missing: close
    schedule: "@every 30s"
  customers:
    source: {table: crm.customers}
    table: dw.customers
    key: [customer_id]
    schedule: "@every 30s"
