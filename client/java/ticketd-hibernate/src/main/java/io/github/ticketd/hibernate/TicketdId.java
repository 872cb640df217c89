package io.github.ticketd.hibernate;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.hibernate.annotations.IdGeneratorType;

/**
 * Gives an entity its ID from a ticketd sequence: {@code @Id @TicketdId("orders") Long id;}.
 *
 * <p>The ID comes from memory at {@code persist}, before the INSERT, so JDBC batching keeps working. The field is a long or an int,
 * boxed or not. {@link TicketdSettings} says where the cluster is.
 */
@Documented
@IdGeneratorType(TicketdIdGenerator.class)
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.FIELD, ElementType.METHOD})
public @interface TicketdId {
    /** The name of the sequence, which must exist. */
    String value();
}
