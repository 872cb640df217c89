package io.github.ticketd.hibernate;

import io.github.ticketd.Client;
import io.github.ticketd.Counter;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.util.EnumSet;
import java.util.List;
import org.hibernate.MappingException;
import org.hibernate.engine.spi.SharedSessionContractImplementor;
import org.hibernate.generator.BeforeExecutionGenerator;
import org.hibernate.generator.EventType;
import org.hibernate.generator.EventTypeSets;
import org.hibernate.generator.GeneratorCreationContext;
import org.hibernate.id.IdentifierGenerationException;

/** Carries out {@link TicketdId}. Hibernate makes it. */
public final class TicketdIdGenerator implements BeforeExecutionGenerator {
    private static final long serialVersionUID = 1;

    private final transient Client client;
    private final String sequence;
    private final String field;
    private final Class<?> type;

    /** Checks the field's type. It needs no cluster yet. */
    public TicketdIdGenerator(TicketdId annotation, Member member, GeneratorCreationContext context) {
        field = member.getDeclaringClass().getName() + "." + member.getName();
        Class<?> declared = member instanceof Method getter ? getter.getReturnType() : ((Field) member).getType();
        // In a generic superclass the field's type is a variable, and only Hibernate knows what it stands for.
        type = declared.isPrimitive() ? declared : context.getType().getReturnedClass();
        if (!List.of(Long.class, long.class, Integer.class, int.class).contains(type)) {
            throw new MappingException("@TicketdId needs a Long or an Integer, but " + field + " is a " + type.getSimpleName());
        }
        client = context.getServiceRegistry().requireService(ClientService.class).client();
        sequence = annotation.value();
    }

    @Override
    public Object generate(SharedSessionContractImplementor session, Object owner, Object currentValue, EventType eventType) {
        Counter counter = client.counter(sequence); // it is not kept, so that dropCounter reaches entities too
        long id = counter.next();
        if (id == 0 && type.isPrimitive()) {
            id = counter.next(); // an entity with this ID would pass for a new one, and be inserted again
        }
        if (type == Long.class || type == long.class) {
            return id;
        }
        if (id > Integer.MAX_VALUE) {
            throw new IdentifierGenerationException("the ID " + id + " does not fit " + field + "; make it a Long");
        }
        return (int) id;
    }

    @Override
    public EnumSet<EventType> getEventTypes() {
        return EventTypeSets.INSERT_ONLY;
    }
}
