package job

import (
	"cmp"
	"context"

	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/lookup"
	"github.com/weir/weir/lookup/sql"
)

type sqlTable struct {
	Spec *sqlTableSpec `key:"sql" heading:"tables.NAME.sql" like:"jdbc,postgres,mysql,sqlite" doc:"A table, a view or a query in PostgreSQL, MySQL, MariaDB or SQLite."`
}

type sqlTableSpec struct {
	Connection string    `key:"connection,required" doc:"The name of a database connection."`
	Table      string    `key:"table" like:"dbtable,view" doc:"NAME or SCHEMA.NAME. It is never read as SQL."`
	Query      string    `key:"query,sql" like:"sql,select" doc:"In place of table, one SELECT in the database's own SQL. :NAME binds a parameter."`
	Schema     keys.JSON `key:"schema,typed" like:"customSchema" doc:"The columns to read, in Spark's DDL; by default all, in the database's types."`
}

func (k *sqlTable) build(c *tableContext) openTable {
	s, config := k.Spec, k.config(c)
	database, found := lookUp[*databaseConnection](c.connections, &s.Connection)
	if !c.exactlyOne(&k.Spec, "table or query", &s.Table, &s.Query) || !found || !c.Sound(&s.Schema) {
		return nil
	}
	if err := sql.Check(database.db, config); err != nil {
		c.Errorf(c.given(&s.Table, &s.Query)[0], "%v", err)
	}
	c.table.description = cmp.Or(s.Table, "a query") + " in " + database.db.String()
	return func(ctx context.Context) (lookup.Table, error) { return sql.Open(ctx, database.db, config) }
}

func (k *sqlTable) config(c *tableContext) sql.Config {
	return sql.Config{Table: k.Spec.Table, Query: k.Spec.Query, Params: c.Expander.Lookup, Schema: c.schema(&k.Spec.Schema)}
}
