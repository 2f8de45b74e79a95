import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;

/**
 * Prints the SQLSTATE of a refused login and of each breach, and whether the pool works afterwards.
 * Arguments: the URL, a role with no slot left, then pairs of a role and a statement. An empty
 * statement stands for falling silent inside a transaction.
 */
public class Breaches {
  public static void main(String[] arguments) throws Exception {
    try (Connection connection = DriverManager.getConnection(arguments[0], arguments[1], "")) {
      System.out.println("admitted");
    } catch (SQLException error) {
      System.out.println(error.getSQLState());
    }
    for (int i = 2; i < arguments.length; i += 2) {
      try (HikariDataSource pool = new HikariDataSource()) {
        pool.setJdbcUrl(arguments[0]);
        pool.setUsername(arguments[i]);
        pool.setMaximumPoolSize(1);
        String state = breach(pool, arguments[i + 1]);
        try (Connection connection = pool.getConnection()) {
          connection.createStatement().execute("SELECT 1");
          System.out.println(state + " recovered");
        }
      }
    }
  }

  private static String breach(HikariDataSource pool, String statement) throws Exception {
    try (Connection connection = pool.getConnection()) {
      connection.setAutoCommit(false);
      connection.createStatement().execute("SELECT 1");
      if (statement.isEmpty()) Thread.sleep(800);
      connection.createStatement().execute(statement.isEmpty() ? "SELECT pg_sleep(60)" : statement);
      return "no error";
    } catch (SQLException error) {
      return error.getSQLState();
    }
  }
}
