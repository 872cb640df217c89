import java.util.List;

/** What the programs for Java share. goredis/main.go says what they do. */
final class Invoices {
  static final List<String> SENTINELS = List.of(System.getenv("SENTINELS").split(","));
  static final String PASSWORD = System.getenv("PASSWORD").isEmpty() ? null : System.getenv("PASSWORD");

  /** Takes a number for the first key, or for both in order. */
  interface Way {
    List<?> take(String first, String second) throws Exception;
  }

  private Invoices() {}

  static void count(Way... ways) throws InterruptedException {
    for (int turn = 0; ; turn++) {
      List<String> keys = List.of(key(turn), key(turn + 1));
      try {
        for (Way way : ways) {
          List<?> numbers = way.take(keys.get(0), keys.get(1));
          for (int i = 0; i < numbers.size(); i++) {
            System.out.println(System.currentTimeMillis() + " " + keys.get(i) + " " + number(numbers.get(i)));
          }
        }
      } catch (Exception error) {
        System.err.println("error: " + error + ", caused by " + error.getCause());
      }
      Thread.sleep(10);
    }
  }

  private static String key(int turn) {
    return "invoice:tenant" + turn % 5 + ":2026";
  }

  /** A list of replies holds an error in the place of its number. */
  private static long number(Object reply) throws Exception {
    if (reply instanceof Exception error) {
      throw error;
    }
    return (Long) reply;
  }
}
