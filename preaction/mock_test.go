package preaction_test

import (
	"database/sql/driver"
	"errors"
	"io"
	"regexp"
	"testing"

	"github.com/DATA-DOG/go-sqlmock"
	"github.com/go-sql-driver/mysql"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/internal/conn/sqldb/script"
	"github.com/weir/weir/internal/conn/sqldb/sqltest"
	"github.com/weir/weir/preaction"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/sql"
)

// An exchange is part of a statement, and its answer: rows of that many columns,
// or none for a statement that is not a query.
type exchange struct {
	statement string
	columns   int
	row       []driver.Value
}

func query(statement string, row ...driver.Value) exchange { return exchange{statement, len(row), row} }

var (
	setUp  = []exchange{{statement: "SET NAMES utf8mb4"}, query("SELECT VERSION()", "10.11.0-MariaDB", 1<<20, 0, 1024, 0, 0)}
	locate = query("information_schema.TABLES", "InnoDB 7", "InnoDB 5", 1, "InnoDB")
)

// firstBatch is all that MariaDB is told for a row and an action on each side of it.
var firstBatch = []exchange{
	setUp[0], setUp[1],
	{statement: "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"},
	{statement: "XA START"},
	query("SELECT GET_LOCK", 1, 7),
	locate,
	{statement: "FROM `db`.`weir_positions` WHERE target = ? AND job = ?", columns: 11},
	{statement: "SELECT job, receipt, table_id", columns: 3},
	locate,
	{statement: "FROM `db`.`weir_positions` WHERE target = ? AND job = ?", columns: 11},
	locate,
	{statement: "SELECT 1 FROM `db`.`t` LIMIT 0"},
	query("information_schema.COLUMNS", "id", "YES", 0, "", "int", "int", nil, 10, 0, nil),
	{statement: "DO GET_LOCK"},
	{statement: "DELETE FROM t"},
	setUp[0], setUp[1],
	{statement: "INSERT INTO `db`.`t` (`id`) VALUES (1)"},
	{statement: "SHOW WARNINGS", columns: 3},
	{statement: "UPDATE totals"},
	setUp[0], setUp[1],
	locate,
	query("SELECT EXISTS (SELECT 1 FROM `db`.`t`)", 1, 9000),
	{statement: "INSERT INTO `db`.`weir_positions` (batch_id"},
	{statement: "DELETE FROM `db`.`weir_positions`"},
	{statement: "INSERT INTO `db`.`weir_positions` (`target`"},
	{statement: "XA END"},
	{statement: "XA COMMIT"},
}

// attempt fails the exchange with that index, and then expects a rollback of any
// transaction and nothing else that writes.
func attempt(t *testing.T, failAt int, failure error) (*sqltest.Job, error) {
	pool, mock, err := sqlmock.New()
	s := &server{TB: t}
	s.Must(err)
	for i, e := range firstBatch[:min(failAt+1, len(firstBatch))] {
		var injected error
		if i == failAt {
			injected = failure
		}
		if pattern := regexp.QuoteMeta(e.statement); e.columns == 0 {
			mock.ExpectExec(pattern).WillReturnResult(sqlmock.NewResult(0, 1)).WillReturnError(injected)
		} else {
			mock.ExpectQuery(pattern).WillReturnRows(e.rows()).WillReturnError(injected)
		}
	}
	if begun := 3; failAt > begun && failAt < len(firstBatch) {
		mock.ExpectExec("XA END").WillReturnResult(sqlmock.NewResult(0, 0))
		mock.ExpectExec("XA ROLLBACK").WillReturnResult(sqlmock.NewResult(0, 0))
	}
	if locked := 4; failAt > locked {
		mock.ExpectExec("DO RELEASE_LOCK").WillReturnResult(sqlmock.NewResult(0, 0))
	}
	db := (*sql.Database)(sqldb.Wrap(pool, script.MySQL))
	j := sqltest.NewJob(t, "id INT", s.Sink(db, sql.Config{Table: "db.t"}))
	j.Hook, err = preaction.New(config(db,
		actions{{SQL: "DELETE FROM t", When: preaction.EachBatch}}, actions{{SQL: "UPDATE totals SET n = :rows", When: preaction.EachBatch}}))
	s.Must(err)
	err = j.Attempt(sqltest.Chunk{Records: []string{`{"id":1}`}})
	if unmet := mock.ExpectationsWereMet(); unmet != nil {
		t.Fatalf("with a failure at %d: %v, after %v", failAt, unmet, err)
	}
	return j, err
}

func (e exchange) rows() *sqlmock.Rows {
	rows := sqlmock.NewRows(make([]string, e.columns))
	if e.row != nil {
		rows.AddRow(e.row...)
	}
	return rows
}

func TestLockCheckActionsRowsAndPositionsComeInThatOrder(t *testing.T) {
	if _, err := attempt(t, len(firstBatch), nil); err != nil {
		t.Fatal(err)
	}
}

func TestAFailureOfAnyStatementRollsBackAndRefusesNoRow(t *testing.T) {
	for failure, transient := range map[error]bool{
		io.ErrUnexpectedEOF: true,
		&mysql.MySQLError{Number: 1205, Message: "Lock wait timeout exceeded"}: true,
		&mysql.MySQLError{Number: 1213, Message: "Deadlock found"}:             true,
		&mysql.MySQLError{Number: 1142, Message: "command denied"}:             false,
	} {
		for i, e := range firstBatch {
			j, err := attempt(t, i, failure)
			if !errors.Is(err, failure) || errors.Is(err, sink.ErrTransient) != transient || len(j.Refused) > 0 {
				t.Errorf("%v at %q gave %v, and refused %v", failure, e.statement, err, j.Refused)
			}
		}
	}
}
