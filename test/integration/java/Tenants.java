import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;

/** Three clients each choose a tenant, then take turns to print theirs. */
public class Tenants {
  public static void main(String[] arguments) throws SQLException {
    PreparedStatement[] queries = new PreparedStatement[3];
    for (int tenant = 0; tenant < queries.length; tenant++) {
      Connection client = DriverManager.getConnection(arguments[0]);
      client.createStatement().execute("SET app.tenant = " + tenant);
      queries[tenant] = client.prepareStatement("SELECT current_setting(?)");
      queries[tenant].setString(1, "app.tenant");
    }
    // The driver prepares a statement on the server at its fifth use.
    for (int turn = 0; turn < 12; turn++) {
      for (PreparedStatement query : queries) {
        try (ResultSet rows = query.executeQuery()) {
          rows.next();
          System.out.println(rows.getString(1));
        }
      }
    }
  }
}
